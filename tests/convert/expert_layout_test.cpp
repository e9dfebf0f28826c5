#include <nlohmann/json.hpp>

#include "convert/layout.hpp"
#include "convert/steps.hpp"
#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {

TEST_CASE("experts are read from whichever layout a checkpoint has them in") {
  const bool is_stacked = GENERATE(false, true);
  FakeCheckpoint olmoe = small_granite();
  Json config = Json::parse(olmoe.files.at("config.json"));
  config["model_type"] = "olmoe";
  olmoe.files["config.json"] = config.dump();
  std::erase_if(olmoe.tensors, [](const auto& tensor) { return tensor.first.find("_moe.") != std::string::npos; });
  for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
    const auto add = [&](const std::string& name, std::vector<std::size_t> shape) {
      olmoe.tensors[layer + name] = {"BF16", std::move(shape)};
    };
    add("self_attn.q_norm.weight", {olmoe.tensors.at(layer + "self_attn.q_proj.weight").shape[0]});
    add("self_attn.k_norm.weight", {olmoe.tensors.at(layer + "self_attn.k_proj.weight").shape[0]});
    add("mlp.gate.weight", {3, 64});
    if (is_stacked) {
      add("mlp.experts.gate_up_proj", {3, 80, 64});
      add("mlp.experts.down_proj", {3, 64, 40});
      continue;
    }
    for (const std::string expert : {"mlp.experts.0.", "mlp.experts.1.", "mlp.experts.2."}) {
      add(expert + "gate_proj.weight", {40, 64});
      add(expert + "up_proj.weight", {40, 64});
      add(expert + "down_proj.weight", {64, 40});
    }
  }

  const TempDir directory;
  olmoe.write(directory.path());
  const auto source = checkpoint::open_source(directory.path().string());
  const checkpoint::Checkpoint checkpoint(*source);
  const convert::ModelDescription model = convert::describe_model(config, "config.json");
  const container::Manifest manifest =
      convert::lay_out_container(model, checkpoint, kernels::ExpertFormat::nibble(2), 8);
  const std::vector<convert::Step> steps = convert::plan_steps(checkpoint, manifest, model.inventory, 1U << 20U, 0);

  const checkpoint::Block& last_up = steps.back().blocks.at(7);
  CHECK(std::string(last_up.name) ==
        (is_stacked ? "model.layers.1.mlp.experts.gate_up_proj" : "model.layers.1.mlp.experts.2.up_proj.weight"));
  CHECK(last_up.first_row == (is_stacked ? 2 * 80 + 40 : 0));
  CHECK(last_up.rows == 40);
}

}  // namespace waste::test
