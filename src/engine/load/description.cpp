#include "engine/load/description.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "families/families.hpp"
#include "model/container_spec.hpp"
#include "model/default_widths.hpp"
#include "model/tower.hpp"
#include "support/fail.hpp"
#include "text/published_sampling.hpp"

namespace waste::engine {
namespace {

std::optional<container::Container> container_at(const std::filesystem::path& path) {
  std::error_code unknown;
  if (std::filesystem::is_regular_file(path, unknown) && path.filename() != container::manifest_file)
    return std::nullopt;
  return container::Container(path);
}

container::Manifest default_conversion(const std::string& config_file) {
  const Json config = read_json_file(config_file, container::max_manifest_bytes);
  return imagine_conversion(container::flatten_config(config, config_file), config_file, {}, {});
}

/// The format that most of the trunk's weights have.
std::string_view trunk_label(const model::Weights& weights) {
  constexpr std::array<std::string_view, 7> labels{"F32", "Q8G", "Q4G", "Q3G", "BF16", "F16", "FP8"};
  std::array<std::uint64_t, labels.size()> counts{};
  for (const model::Matrix& matrix : weights.matrices()) {
    if (!matrix.is_multiplied()) continue;
    counts[static_cast<std::size_t>(matrix.stored.row.format)] += matrix.rows() * matrix.cols();
  }
  return labels[static_cast<std::size_t>(std::ranges::max_element(counts) - counts.begin())];
}

}  // namespace

container::Manifest imagine_conversion(const container::FlatConfig& config, std::string_view source,
                                       const std::optional<kernels::ExpertFormat>& format,
                                       std::optional<std::size_t> trunk_bits) {
  const model::ModelSpec model = families::specify(*config.config, source);
  const model::Inventory inventory = model::take_inventory(model);
  const model::Widths widths = model::default_widths(model::count_weights(inventory));
  const auto spec =
      model::container_spec(model, inventory, config, format.value_or(kernels::ExpertFormat::nibble(widths.experts)),
                            trunk_bits.value_or(widths.trunk));
  return container::lay_out(spec, source);
}

Description::Description(container::Manifest imagined, std::string source)
    : source_(std::move(source)),
      imagined_(std::move(imagined)),
      network_(families::specify(*manifest().config, source_)),
      trunk_({network_.weights(), manifest(), manifest().prefix, source_}) {
  check_banks();
  check_all_used();
}

Description::Description(const std::filesystem::path& path)
    : container_(container_at(path)),
      source_((container_ ? path / container::manifest_file : path).string()),
      imagined_(container_ ? container::Manifest{} : default_conversion(source_)),
      network_(families::specify(*manifest().config, source_)),
      trunk_({network_.weights(), manifest(), manifest().prefix, source_}) {
  check_banks();
  check_all_used();
}

void Description::check_all_used() const {
  std::set<std::string> used;
  for (const model::TensorNeed& need : inventory().trunk) used.insert(manifest().prefix + need.name);
  for (const container::TrunkTensor& tensor : manifest().trunk) {
    const std::string& name = tensor.name;
    if (used.contains(name) || model::is_derived_tensor(name) || model::is_vision_tensor(name)) continue;
    fail(ErrorCode::bad_file, "{} holds the tensor {}, which its config does not use; convert the model again", source_,
         name);
  }
}

std::size_t Description::context_for(const EngineOptions& options) const {
  const std::size_t usual = EngineOptions().context;
  if (options.context != 0 && (options.exact_context || options.context != usual)) return options.context;
  return model().trained_context == 0 ? usual : std::min(usual, model().trained_context);
}

void Description::check_banks() const {
  const model::RoutedExperts experts = inventory().experts();
  const std::vector<std::size_t> layers = inventory().bank_layers();
  for (const std::size_t layer : layers) {
    if (manifest().find_bank(layer) == nullptr) {
      fail(ErrorCode::bad_file, "{} lists no experts for layer {}; the conversion is incomplete", source_, layer);
    }
  }
  for (const container::Bank& bank : manifest().banks) {
    if (!std::ranges::binary_search(layers, bank.layer)) {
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
  const model::RoutedExperts experts = inventory().experts();
  const container::RecordLayout& record = manifest().record;
  pipeline::Shape shape{.format = record.format,
                        .width = experts.width,
                        .intermediate = experts.intermediate,
                        .top_k = experts.top_k,
                        .bank_experts = std::vector(inventory().banks.size(), experts.count),
                        .record_bytes = inventory().banks.empty() ? 0 : record.stride};
  for (std::size_t kind = 0; kind < container::matrix_kinds; ++kind) {
    shape.code_offsets[kind] = record.matrices[kind].code_offset;
    shape.scale_offsets[kind] = record.matrices[kind].scale_offset;
  }
  return shape;
}

bool Description::has_tower() const {
  if (model().tower == nullptr) return false;
  return container_ ? manifest().find_tensor(model().tower->first_tensor) != nullptr
                    : manifest().config->contains(Json::json_pointer("/_outer/vision_config"));
}

ModelInfo Description::info() const {
  const model::RoutedExperts experts = inventory().experts();
  std::uint64_t trunk_params = 0;
  for (const container::TrunkTensor& tensor : manifest().trunk) {
    if (tensor.name.starts_with(manifest().prefix)) trunk_params += tensor.elements();
  }
  std::uint64_t unread_params = model().head.tied ? 0 : model().vocab * model().hidden;
  for (const model::TensorNeed& need : inventory().trunk) {
    if (need.role == model::TensorRole::table) unread_params += need.shape[0] * need.shape[1];
  }
  const std::uint64_t params_per_choice = inventory().banks.size() * 3 * experts.width * experts.intermediate;
  const std::uint64_t record_bytes = expert_shape().record_bytes;
  return {.architecture = model().architecture,
          .quantization = fmt::format("{} experts, {} trunk", container::format_label(manifest().record.format),
                                      trunk_label(network_.weights())),
          .layers = model().layers.size(),
          .experts = experts.count,
          .top_k = experts.top_k,
          .hidden = model().hidden,
          .vocab = model().vocab,
          .params_total = trunk_params + experts.count * params_per_choice,
          .params_active = trunk_params - unread_params + experts.top_k * params_per_choice,
          .record_bytes = record_bytes,
          .expert_bytes = record_bytes * experts.count * inventory().banks.size(),
          .has_vision = has_tower(),
          .trained_context = model().trained_context,
          .sampling = container_ ? text::read_published_sampling(container_->directory()) : Sampling()};
}

}  // namespace waste::engine
