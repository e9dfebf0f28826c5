#include "store/prospect.hpp"

#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>

#include "checkpoint/hub_cache.hpp"
#include "engine/load/description.hpp"
#include "engine/load/optional_tower.hpp"
#include "engine/memory/allocation.hpp"
#include "families/known_models.hpp"
#include "io/paths.hpp"
#include "io/system.hpp"
#include "model/default_widths.hpp"
#include "model/quantization.hpp"
#include "store/download.hpp"
#include "store/foreign_files.hpp"
#include "store/layout.hpp"
#include "support/fail.hpp"
#include "support/width_cost.hpp"

namespace waste::store {
namespace {

// On one core: with calibration and a search of codebooks, and without.
constexpr double encoded_weights_per_s = 5e6;
constexpr double rounded_weights_per_s = 30e6;

/// A release in FP8 has all its plain matrices so. Those in 4 bits have only their experts so.
std::uint64_t published_bytes(const model::Inventory& inventory, const kernels::ExpertFormat& published,
                              const Quantization& stated) {
  const model::RoutedExperts experts = inventory.experts();
  const auto matrix_bytes = [&](std::size_t rows, std::size_t cols) {
    return std::uint64_t{published.code_bytes(rows, cols)} + published.scale_bytes(rows, cols);
  };
  std::uint64_t bytes = 0;
  if (!inventory.banks.empty()) {
    bytes = inventory.banks.size() * experts.count *
            (2 * matrix_bytes(experts.intermediate, experts.width) + matrix_bytes(experts.width, experts.intermediate));
  }
  const std::uint64_t float_bytes = published.encoding == kernels::ExpertEncoding::f32 ? 4 : 2;
  for (const model::TensorNeed& need : inventory.trunk) {
    const bool is_fp8 = stated.method == Quantization::Method::fp8 &&
                        (need.role == model::TensorRole::matrix || need.role == model::TensorRole::table);
    bytes += std::accumulate(need.shape.begin(), need.shape.end(), is_fp8 ? 1 : float_bytes, std::multiplies<>());
  }
  return bytes;
}

void refuse_widths(std::string_view container, const Widths& widths) {
  if (!widths.are_chosen()) return;
  fail(ErrorCode::invalid_argument, "{} is a ready-made container; leave out --format, --bits and --trunk-bits",
       container);
}

}  // namespace

Prospect Prospect::of_config(const Json& config, const std::string& source, const Widths& widths) {
  const container::FlatConfig flat = container::flatten_config(config, source);
  Prospect prospect;
  std::optional<kernels::ExpertFormat> published;
  try {
    published = model::stated_expert_format(model::Config(*flat.config, source));
  } catch (const Error& error) {
    if (widths.as_published) throw;
    prospect.obstacle_ = error.what();
  }
  const bool copies = widths.as_published || widths.format == kernels::ExpertFormat::mxfp4();
  if (copies && !widths.as_published && published != widths.format) {
    fail(ErrorCode::invalid_argument, "{} is not published in MXFP4; leave out --format", source);
  }
  prospect.description_ = std::make_shared<engine::Description>(
      engine::imagine_conversion(flat, source, copies ? published : widths.format, widths.trunk_bits), source);
  const std::uint64_t weights = model::count_weights(prospect.description_->inventory());
  const kernels::ExpertFormat& format = prospect.description_->manifest().record.format;
  const bool encodes_experts = !prospect.description_->inventory().banks.empty() && format.has_codebooks();
  const std::size_t trunk_bits = widths.trunk_bits.value_or(model::default_widths(weights).trunk);
  if (encodes_experts || trunk_bits < 16) {
    prospect.width_cost_ = describe_width_cost(encodes_experts ? format.bits_per_weight() : 0, trunk_bits);
  }
  prospect.converting_seconds_ =
      static_cast<double>(weights) / (encodes_experts ? encoded_weights_per_s : rounded_weights_per_s);
  if (published) {
    prospect.download_bytes_ = published_bytes(prospect.description_->inventory(), *published,
                                               model::read_quantization(model::Config(*flat.config, source)));
  }
  return prospect;
}

Prospect Prospect::of_path(const std::filesystem::path& path, const Widths& widths) {
  std::error_code absent;
  std::filesystem::path config = path;
  if (!has_manifest(path)) {
    const std::filesystem::path inside = checkpoint::locate_checkpoint(path.string(), {}).directory / "config.json";
    if (exists(inside, absent)) config = inside;
  }
  if (exists(config, absent) && !is_directory(config, absent) && config.filename() != container::manifest_file) {
    return of_config(read_json_file(config, container::max_manifest_bytes), config.string(), widths);
  }
  Prospect prospect;
  prospect.description_ = std::make_shared<engine::Description>(path);
  if (!widths.are_chosen()) return prospect;
  // What converting its checkpoint again would make.
  return of_config(*prospect.description_->manifest().config, (path / container::manifest_file).string(), widths);
}

Prospect Prospect::of_model(const ModelName& model, const Widths& widths, const std::stop_token& stop) {
  if (model.known != nullptr) return of_config(model.known->shapes(), model.name, widths);
  const auto source = checkpoint::open_source(model.source, stop);
  std::optional<container::Manifest> manifest = find_ready_made(*source);
  if (!manifest) {
    require_checkpoint(*source);
    return of_config(checkpoint::read_config(*source), source->name_of("config.json"), widths);
  }
  refuse_widths(model.source, widths);
  Prospect prospect;
  prospect.download_bytes_ = manifest->total_bytes();
  prospect.is_ready_made_ = true;
  prospect.description_ = std::make_shared<engine::Description>(std::move(*manifest), model.source);
  return prospect;
}

ModelInfo Prospect::info() const { return description_->info(); }

MemoryPlan Prospect::plan(const EngineOptions& options) const {
  const engine::OptionalTower tower(*description_, options);
  return engine::Allocation(*description_, tower.if_present(), options, io::memory_status()).plan();
}

MemoryPlan Prospect::plan_within_ram(EngineOptions options) const {
  const std::uint64_t usable = io::memory_status().usable_bytes;
  if (usable > 0 && options.budget_bytes > usable) options.budget_bytes = 0;
  return plan(options);
}

std::uint64_t Prospect::container_bytes() const { return description_->manifest().total_bytes(); }

std::filesystem::path nearest_existing(const std::filesystem::path& directory) {
  std::error_code absent;
  std::filesystem::path path = absolute(directory, absent);
  while (!exists(path, absent) && path.has_relative_path()) path = path.parent_path();
  return path;
}

std::uint64_t free_bytes(const std::filesystem::path& directory) {
  return io::free_bytes(nearest_existing(directory)).value_or(0);
}

}  // namespace waste::store
