#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "engine/load/description.hpp"
#include "io/file.hpp"
#include "pipeline/pipeline.hpp"

namespace waste::engine {

/// A container's files and their mirrors, as the pipeline wants them. `description` must outlive it.
class ModelFiles {
 public:
  /// Throws if a mirror is not a directory, holds another model, or holds nothing of use.
  ModelFiles(const Description& description, const EngineOptions& options);

  /// Only the container's own trunk is checksummed, so under EngineOptions::verify no mirror's is used.
  pipeline::Copies open_trunk() const;
  /// The result refers to codebooks held here, and is for constructing one pipeline.
  pipeline::Experts open_experts();

  /// The experts of the user's own list or else the container's, most used first.
  std::vector<pipeline::ExpertId> read_usage() const;
  std::filesystem::path write_usage(const std::vector<pipeline::CachedExpert>& cached) const;

  io::File::Access access() const { return access_; }

 private:
  /// The file of that name in the container, then in each mirror.
  pipeline::Copies open(std::string_view name) const;
  void check_mirror(const std::filesystem::path& mirror) const;
  std::filesystem::path fallback_usage_file() const;

  const Description& description_;
  const container::Container& container_;
  std::vector<std::filesystem::path> mirrors_;
  std::filesystem::path usage_file_;
  io::File::Access access_;
  container::Checksum checksum_;
  std::vector<std::vector<float>> codebooks_;
};

}  // namespace waste::engine
