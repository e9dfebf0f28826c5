#include <nlohmann/json.hpp>

#include "tests/engine/helpers.hpp"

namespace waste::test {

TEST_CASE("logits match the reference on every instruction set, token by token and in batches", "[conformance]") {
  const std::string name =
      GENERATE("linear", "linear-odd", "linear-vq2r-q8", "linear-vq4p", "linear-rowmajor-q3", "k3");
  const std::filesystem::path folder = conformance_dir() / "forward" / name;
  const Prompt prompt{Json::parse(read_bytes(folder / "case.json"))["ids"].get<std::vector<Token>>()};
  const Logits expected = read_floats(folder / "logits.f32");

  for (const auto& [isa, kernels] : {std::pair{Isa::portable, kernels::Isa::portable},
                                     {Isa::avx2, kernels::Isa::avx2},
                                     {Isa::avx512, kernels::Isa::avx512},
                                     {Isa::neon, kernels::Isa::neon}}) {
    if (std::ranges::count(kernels::supported_isas(), kernels) == 0) continue;
    for (const std::size_t batch : {1, 7, 72}) {
      EngineOptions options = small_options();
      options.batch = batch;
      options.verify = true;
      options.pipeline.isa = isa;
      Session session{Engine(folder / "model.waste", options)};
      std::vector<double> errors;
      session.prefill(prompt, {.on_logits = [&](std::size_t position, std::span<const float> logits) {
                        errors.push_back(relative_error(
                            logits, std::span(expected).subspan(position * logits.size(), logits.size())));
                      }});
      CAPTURE(name, kernels::isa_name(kernels), batch);
      REQUIRE(errors.size() == prompt.tokens.size());
      CHECK(std::ranges::max(errors) <= (isa == Isa::portable ? 1e-4 : 5e-3));
    }
  }
}

TEST_CASE("K3 opens in 6 GiB, and both published configs have their parameter counts", "[conformance]") {
  const std::filesystem::path configs = conformance_dir() / ".." / "configs";
  const MemoryPlan k3 = plan(configs / "kimi-k3.json");
  CHECK(k3.floor_bytes <= 6 * gib);
  CHECK(k3.resident_floor_bytes > 26 * gib);
  CHECK(describe(configs / "kimi-k3.json").architecture == "kimi-k3");
  CHECK(static_cast<double>(describe(configs / "kimi-k3.json").params_total) == Approx(2.78e12).epsilon(0.01));
  CHECK(describe(configs / "kimi-linear-48b.json").params_total == 49'122'681'728);
}

}  // namespace waste::test
