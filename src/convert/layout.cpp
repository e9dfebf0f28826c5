#include "convert/layout.hpp"

#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>

#include "families/families.hpp"
#include "model/container_spec.hpp"
#include "model/quantization.hpp"
#include "model/tensor_names.hpp"

namespace waste::convert {
namespace {

using kernels::TrunkFormat;

std::uint64_t elements_of(const std::vector<std::size_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies<>());
}

/// A vector keeps the checkpoint's own shape, padding and all, if that holds the right number of values.
std::vector<std::size_t> shape_for(const model::TensorNeed& need, const checkpoint::Tensor* held) {
  if (held == nullptr || held->shape.empty() || need.role != model::TensorRole::vector) return need.shape;
  const std::uint64_t wanted = elements_of(need.shape);
  const bool enough = held->elements() == wanted || (need.may_be_longer && held->elements() > wanted);
  return enough ? held->shape : need.shape;
}

/// Everything above a vector becomes an 8-bit matrix: the patch kernel a row per filter, the position grid a row per
/// position.
container::TensorSpec vision_spec(const std::string& name, const checkpoint::Tensor& tensor) {
  if (tensor.shape.size() < 2 || tensor.elements() == 0) return {name, tensor.shape, TrunkFormat::f32};
  const std::size_t cols = tensor.shape.size() == 4 ? tensor.elements() / tensor.shape[0] : tensor.shape.back();
  return {name, {tensor.elements() / cols, cols}, TrunkFormat::q8g};
}

/// Gives a matrix the narrowest format that loses nothing of `held`.
void keep_whole(container::TensorSpec& matrix, const checkpoint::Block& held) {
  const auto type = checkpoint::float_type(*held.values);
  matrix.format = TrunkFormat::f32;
  if (type == kernels::NumberType::bf16 || held.storage == checkpoint::Storage::mxfp4)
    matrix.format = TrunkFormat::bf16;
  if (type == kernels::NumberType::f16) matrix.format = TrunkFormat::f16;
  if (held.storage != checkpoint::Storage::fp8) return;
  matrix.format = TrunkFormat::fp8;
  matrix.group = held.group_cols;
}

}  // namespace

ModelDescription describe_model(const Json& config, std::string_view source) {
  ModelDescription model{container::flatten_config(config, source)};
  model.spec = families::specify(*model.flat.config, source);
  model.inventory = model::take_inventory(model.spec);
  model.quantization = model::read_quantization(model::Config(*model.flat.config, source));
  return model;
}

checkpoint::Block find_trunk_block(const checkpoint::Checkpoint& checkpoint, const std::string& name,
                                   const std::vector<std::size_t>& shape) {
  const checkpoint::Tensor* held = checkpoint.find(name);
  const std::uint64_t elements = elements_of(shape);
  if (held == nullptr || !checkpoint::float_type(*held) || held->elements() != elements) {
    return checkpoint::find_block(checkpoint, name, shape);
  }
  checkpoint::Block block = checkpoint::find_block(checkpoint, name, held->shape);
  block.cols = block.row_length = shape.back();
  block.rows = elements / block.cols;
  return block;
}

checkpoint::Checkpoint open_checkpoint(const checkpoint::Source& source, const Quantization& quantization,
                                       const model::ModelSpec& spec, std::string_view prefix) {
  checkpoint::Checkpoint opened(source, quantization,
                                [&](std::string_view name) { return model::container_name(spec, prefix, name); });
  for (const model::Fusion& fusion : spec.fusions) opened.split(fusion.ending, fusion.parts);
  return opened;
}

container::Manifest lay_out_container(const ModelDescription& model, const checkpoint::Checkpoint& checkpoint,
                                      const kernels::ExpertFormat& format, std::size_t trunk_bits) {
  model::Inventory inventory = model.inventory;
  const auto held = [&](const model::TensorNeed& need) { return checkpoint.find(model.flat.prefix + need.name); };
  for (model::TensorNeed& need : inventory.trunk) {
    need.shape = shape_for(need, held(need));
    const checkpoint::Block block = checkpoint::find_block(checkpoint, model.flat.prefix + need.name, need.shape);
    if (need.noise.whole_below == 0) checkpoint::require_weights(checkpoint, block);
  }
  container::ContainerSpec spec = model::container_spec(model.spec, inventory, model.flat, format, trunk_bits);
  if (model.spec.tower != nullptr && spec.config->contains(Json::json_pointer("/_outer/vision_config"))) {
    for (const auto& [name, tensor] : checkpoint.tensors()) {
      if (model::is_vision_tensor(name)) spec.trunk.push_back(vision_spec(name, tensor));
    }
  }
  for (container::TensorSpec& tensor : spec.trunk) {
    if (trunk_bits != model::lossless_trunk_bits || tensor.format == TrunkFormat::f32) continue;
    keep_whole(tensor, find_trunk_block(checkpoint, tensor.name, tensor.shape));
  }
  return container::lay_out(spec, checkpoint.source().name_of("config.json"));
}

}  // namespace waste::convert
