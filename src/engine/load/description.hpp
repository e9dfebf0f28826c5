#pragma once

#include <filesystem>
#include <optional>

#include "container/container.hpp"
#include "engine/memory/trunk_placement.hpp"
#include "model/network.hpp"
#include "pipeline/experts.hpp"
#include "waste/model.hpp"

namespace waste::engine {

/// The manifest that convert would write, without checksums. A width that is not given is the default.
container::Manifest imagine_conversion(const container::FlatConfig& config, std::string_view source,
                                       const std::optional<kernels::ExpertFormat>& format,
                                       std::optional<std::size_t> trunk_bits);

/// A model checked against its manifest, with no weights read: what planning needs, and what loading starts from.
class Description {
 public:
  /// `path` is a container, or a config.json that stands for what convert would make of it by default.
  explicit Description(const std::filesystem::path& path);
  /// Of a container that is not here. `source` names it in messages.
  Description(container::Manifest imagined, std::string source);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  /// Null if it is only imagined.
  const container::Container* container() const { return container_ ? &*container_ : nullptr; }
  const container::Manifest& manifest() const { return container_ ? container_->manifest() : imagined_; }
  const model::ModelSpec& model() const { return network_.spec(); }
  const model::Inventory& inventory() const { return network_.inventory(); }
  const model::Network& network() const { return network_; }
  TrunkPlacement& trunk() { return trunk_; }

  pipeline::Shape expert_shape() const;
  ModelInfo info() const;
  /// Whether the trunk holds a vision tower, or would after converting the config. Opens no file.
  bool has_tower() const;
  /// The positions that every session is sure of: see EngineOptions::context.
  std::size_t context_for(const EngineOptions& options) const;

 private:
  void check_banks() const;
  void check_all_used() const;

  std::optional<container::Container> container_;
  std::string source_;
  container::Manifest imagined_;
  model::Network network_;
  TrunkPlacement trunk_;
};

}  // namespace waste::engine
