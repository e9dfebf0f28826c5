// Containers that hold weights as they were published.

#include "tests/engine/helpers.hpp"
#include "waste/pipeline.hpp"

namespace waste::test {

TEST_CASE("published formats give the same logits streamed or resident, and agree across kernels") {
  using kernels::ExpertFormat;
  using Encoding = ExpertLayout::Encoding;
  const auto [format, encoding] =
      GENERATE(table<ExpertFormat, Encoding>({{ExpertFormat::floats(kernels::NumberType::bf16), Encoding::bf16},
                                              {ExpertFormat::fp8(16, 32), Encoding::fp8},
                                              {ExpertFormat::int4(32, kernels::NumberType::f16), Encoding::int4}}));
  const TinyModel model(tiny_k3, {.format = format, .trunk_bits = 16});
  CHECK(container_experts(model.path()).layout.encoding == encoding);
  const Prompt prompt = random_prompt(12);
  const Logits expected = fresh_logits(model.path(), prompt);

  EngineOptions options = small_options();
  options.pipeline.threads = 1;
  options.budget_bytes = plan(model.path(), options).floor_bytes;
  CHECK(plan(model.path(), options).streamed_trunk_bytes > 0);
  CHECK((fresh_logits(model.path(), prompt, options) == expected));

  options = small_options();
  options.pipeline.isa = Isa::portable;
  CHECK(relative_error(fresh_logits(model.path(), prompt, options), expected) < 5e-3);
}

}  // namespace waste::test
