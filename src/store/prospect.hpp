#pragma once
// What a model needs, worked out before any of its weights are fetched.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "store/model_name.hpp"
#include "store/widths.hpp"
#include "support/json.hpp"
#include "waste/model.hpp"

namespace waste::engine {
class Description;
}

namespace waste::store {

class Prospect {
 public:
  /// Of a container, or of what converting a checkpoint or a config.json would make.
  static Prospect of_path(const std::filesystem::path& path, const Widths& widths);
  /// Fetches the config or the manifest alone, and for a known model nothing.
  static Prospect of_model(const ModelName& model, const Widths& widths, const std::stop_token& stop = {});

  const engine::Description& description() const { return *description_; }
  ModelInfo info() const;
  MemoryPlan plan(const EngineOptions& options) const;
  /// The same, but a budget that is more than the machine has gives way to the one that would be chosen.
  MemoryPlan plan_within_ram(EngineOptions options) const;

  std::uint64_t container_bytes() const;
  /// Of the text model's published weights, by their number and types, or of a ready-made container. 0 for a container
  /// that is here, and for a checkpoint that cannot be converted.
  std::uint64_t download_bytes() const { return download_bytes_; }
  bool is_ready_made() const { return is_ready_made_; }
  /// What the widths of the conversion lose, as a phrase. Empty for a container, and where nothing is encoded again.
  const std::string& width_cost() const { return width_cost_; }
  /// A rough figure for one core. 0 for a container.
  double converting_seconds() const { return converting_seconds_; }
  /// Why the checkpoint cannot be converted. Empty if nothing in its config stands in the way.
  const std::string& obstacle() const { return obstacle_; }

 private:
  Prospect() = default;
  static Prospect of_config(const Json& config, const std::string& source, const Widths& widths);

  std::shared_ptr<engine::Description> description_;
  std::uint64_t download_bytes_ = 0;
  bool is_ready_made_ = false;
  std::string width_cost_;
  double converting_seconds_ = 0;
  std::string obstacle_;
};

/// On the drive where `directory` is or would be. 0 if that is unknown.
std::uint64_t free_bytes(const std::filesystem::path& directory);
/// `directory`, or the nearest one above it that exists.
std::filesystem::path nearest_existing(const std::filesystem::path& directory);

}  // namespace waste::store
