#include "engine/load/description.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "image/tower.hpp"
#include "model/container_spec.hpp"
#include "support/fail.hpp"

namespace waste::engine {
namespace {

std::optional<container::Container> container_at(const std::filesystem::path& path) {
  std::error_code unknown;
  if (std::filesystem::is_regular_file(path, unknown) && path.filename() != container::manifest_file)
    return std::nullopt;
  return container::Container(path);
}

container::Manifest default_conversion(const std::string& config_file) {
  const auto config =
      container::flatten_config(read_json_file(config_file, container::max_manifest_bytes), config_file);
  const auto spec =
      model::container_spec(model::plan_checkpoint(*config.config, config_file), config,
                            kernels::ExpertFormat::nibble(model::default_expert_bits), model::default_trunk_bits);
  return container::lay_out(spec, config_file);
}

/// The format that most of the trunk's weights have.
std::string_view trunk_label(const model::Weights& weights) {
  constexpr std::array<std::string_view, 4> labels{"F32", "Q8G", "Q4G", "Q3G"};
  std::array<std::uint64_t, labels.size()> counts{};
  for (const model::Matrix& matrix : weights.matrices()) {
    if (matrix.access == model::Matrix::Access::by_row) continue;
    counts[static_cast<std::size_t>(matrix.stored.row.format)] += matrix.rows() * matrix.cols();
  }
  return labels[static_cast<std::size_t>(std::ranges::max_element(counts) - counts.begin())];
}

}  // namespace

Description::Description(const std::filesystem::path& path)
    : container_(container_at(path)),
      source_((container_ ? path / container::manifest_file : path).string()),
      imagined_(container_ ? container::Manifest{} : default_conversion(source_)),
      model_(*manifest().config, source_),
      trunk_(model_.weights, manifest(), manifest().prefix, source_) {
  check_banks();
  check_all_used();
}

void Description::check_all_used() const {
  std::set<std::string> used;
  for (const model::TensorNeed& need : model_.weights.needs()) used.insert(manifest().prefix + need.name);
  for (const container::TrunkTensor& tensor : manifest().trunk) {
    const std::string& name = tensor.name;
    if (used.contains(name) || model::is_derived_tensor(name) || name.starts_with("vision_tower.") ||
        name.starts_with("mm_projector.")) {
      continue;
    }
    fail(ErrorCode::bad_file, "{} holds the tensor {}, which its config does not use; convert the model again", source_,
         name);
  }
}

std::size_t Description::context_for(const EngineOptions& options) const {
  const bool is_chosen = options.exact_context || options.context != EngineOptions().context;
  return is_chosen || model_.trained_context == 0 ? options.context : std::min(options.context, model_.trained_context);
}

void Description::check_banks() const {
  const model::RoutedExperts& experts = model_.experts;
  for (const std::size_t layer : experts.layers) {
    if (manifest().find_bank(layer) == nullptr) {
      fail(ErrorCode::bad_file, "{} lists no experts for layer {}; the conversion is incomplete", source_, layer);
    }
  }
  for (const container::Bank& bank : manifest().banks) {
    if (std::ranges::count(experts.layers, bank.layer) == 0) {
      fail(ErrorCode::bad_file, "{} lists experts for layer {}, where the config has none", source_, bank.layer);
    }
    if (bank.experts != experts.count) {
      fail(ErrorCode::bad_file, "{} lists {} experts for layer {} but the config says {}", source_, bank.experts,
           bank.layer, experts.count);
    }
    if (manifest().record.shape != container::ExpertShape{experts.width, experts.intermediate}) {
      fail(ErrorCode::bad_file, "{}: the experts' shape is not the config's", source_);
    }
  }
}

pipeline::Shape Description::expert_shape() const {
  const model::RoutedExperts& experts = model_.experts;
  const container::RecordLayout& record = manifest().record;
  pipeline::Shape shape{.format = record.format,
                        .width = experts.width,
                        .intermediate = experts.intermediate,
                        .activation = experts.activation,
                        .top_k = experts.top_k,
                        .bank_experts = std::vector(experts.layers.size(), experts.count),
                        .record_bytes = experts.layers.empty() ? 0 : record.stride};
  for (std::size_t kind = 0; kind < container::matrix_kinds; ++kind) {
    shape.code_offsets[kind] = record.matrices[kind].code_offset;
    shape.scale_offsets[kind] = record.matrices[kind].scale_offset;
  }
  return shape;
}

ModelInfo Description::info() const {
  const model::RoutedExperts& experts = model_.experts;
  std::uint64_t trunk_params = 0;
  for (const container::TrunkTensor& tensor : manifest().trunk) {
    if (tensor.name.starts_with(manifest().prefix)) trunk_params += tensor.elements();
  }
  const std::uint64_t unread_params = model_.head->name == model_.embedding->name ? 0 : model_.vocab * model_.hidden;
  const std::uint64_t params_per_choice = experts.layers.size() * 3 * experts.width * experts.intermediate;
  const std::uint64_t record_bytes = expert_shape().record_bytes;
  return {.architecture = model_.architecture,
          .quantization = fmt::format("{} experts, {} trunk", container::format_label(manifest().record.format),
                                      trunk_label(model_.weights)),
          .layers = model_.layers,
          .experts = experts.count,
          .top_k = experts.top_k,
          .hidden = model_.hidden,
          .vocab = model_.vocab,
          .params_total = trunk_params + experts.count * params_per_choice,
          .params_active = trunk_params - unread_params + experts.top_k * params_per_choice,
          .record_bytes = record_bytes,
          .expert_bytes = record_bytes * experts.count * experts.layers.size(),
          .has_vision = container_ ? vision::has_tower(manifest())
                                   : model::Config(*manifest().config, source_).child("_outer").has("vision_config"),
          .trained_context = model_.trained_context};
}

}  // namespace waste::engine
