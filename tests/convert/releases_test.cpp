// The plan for the published Kimi configs, from headers alone.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "convert/layout.hpp"
#include "convert/read_ahead.hpp"
#include "model/default_widths.hpp"
#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::convert {
namespace {

/// A checkpoint of any size whose weights are all zero.
class HeadersOnly final : public checkpoint::Source {
 public:
  explicit HeadersOnly(const test::FakeCheckpoint& fake) : starts_(fake.headers()) {
    starts_["model.safetensors.index.json"] = fake.index();
    for (const auto& [file, start] : starts_) sizes_[file] = start.size();
    for (const auto& [name, tensor] : fake.tensors) sizes_[tensor.shard] += tensor.bytes();
  }
  std::string name() const override { return "release"; }
  std::optional<checkpoint::FileInfo> find(const std::string& file) const override {
    if (!sizes_.contains(file)) return std::nullopt;
    return {{sizes_.at(file)}};
  }
  void read(const std::string& file, std::uint64_t offset, std::span<std::byte> out) const override {
    starts_.at(file).copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  }

 private:
  std::map<std::string, std::string> starts_;
  std::map<std::string, std::uint64_t> sizes_;
};

struct Planned {
  std::size_t shards = 0;
  std::size_t tensors = 0;
  std::uint64_t weights = 0;
  std::uint64_t source_bytes = 0;
  container::Manifest manifest;
};

/// Counts what the steps of a conversion to VQ3R read.
Planned plan_release(const char* config_file) {
  const Json config = read_json_file(test::conformance_dir() / ".." / "configs" / config_file, mib);
  const HeadersOnly source(test::kimi_release(config));
  const checkpoint::Checkpoint checkpoint(source);
  const ModelDescription model = describe_model(config, config_file);
  Planned planned{.shards = checkpoint.shards().size(),
                  .manifest = lay_out_container(model, checkpoint, kernels::ExpertFormat::vq(3), 4)};
  const auto steps = plan_steps(checkpoint, planned.manifest, model.inventory, Options().step_weights, 0);
  require_steps_fit(steps, planned.manifest);
  CHECK(model::default_widths(model::count_weights(model.inventory)) == model::Widths{3, 4});

  std::set<const checkpoint::Tensor*> used;
  for (const Step& step : steps) {
    planned.weights += step.weights();
    planned.source_bytes += step.source_bytes();
    for (const checkpoint::Block& block : step.blocks) used.insert({block.values, block.scales});
  }
  used.erase(nullptr);
  planned.tensors = used.size();
  return planned;
}

TEST_CASE("experts of 302 million weights are planned within the converter's memory") {
  test::FakeCheckpoint fake = test::small_granite();
  Json config = Json::parse(fake.files.at("config.json"));
  constexpr std::size_t inner = std::size_t{16384} * 6144 / 64;
  config["intermediate_size"] = inner / 2;
  config["hidden_size"] = 128;
  for (auto& [name, tensor] : fake.tensors) {
    tensor.shard = "shard";
    for (std::size_t& side : tensor.shape)
      side = side == 80 ? inner : side == 40 ? inner / 2 : side % 32 == 0 ? 2 * side : side;
  }
  const HeadersOnly source(fake);
  const checkpoint::Checkpoint checkpoint(source);
  const ModelDescription model = describe_model(config, "config.json");
  const auto format =
      GENERATE(kernels::ExpertFormat::nibble(3), kernels::ExpertFormat::floats(kernels::NumberType::bf16));
  const container::Manifest manifest = lay_out_container(model, checkpoint, format, 4);
  const auto steps = plan_steps(checkpoint, manifest, model.inventory, Options().step_weights, 0);
  CHECK_NOTHROW(require_steps_fit(steps, manifest));
  std::uint64_t expert_bytes = 0;
  for (const Step& step : steps) expert_bytes += step.bank == nullptr ? 0 : output_bytes(step, manifest);
  CHECK(expert_bytes == 6 * manifest.record.stride);
}

TEST_CASE("the plan for Kimi-Linear reads the whole release once", "[conformance]") {
  const Planned planned = plan_release("kimi-linear-48b.json");
  CHECK(planned.shards == 20);
  CHECK(planned.tensors == 20493);
  CHECK(planned.weights == 49'122'681'728);
  CHECK(format_size(planned.source_bytes) == "91.5 GiB");
  CHECK(planned.manifest.version == container::FormatVersion::v0);
  CHECK(planned.manifest.banks.size() == 26);
  CHECK(planned.manifest.record.stride == 2'666'496);
  CHECK(planned.manifest.total_bytes() == Approx(19e9).margin(0.5e9));
}

TEST_CASE("the plan for K3 reads the whole release once", "[conformance]") {
  const Planned planned = plan_release("kimi-k3.json");
  CHECK(planned.shards == 96);
  CHECK(planned.tensors == 497'220);
  CHECK(planned.source_bytes == 1'560'860'324'864);
  CHECK(planned.manifest.version == container::FormatVersion::v0);
  CHECK(planned.manifest.banks.size() == 92);
  CHECK(planned.manifest.record.stride == 12'406'784);
  CHECK(planned.manifest.total_bytes() == Approx(982.0 * gib).margin(gib));
}

}  // namespace
}  // namespace waste::convert
