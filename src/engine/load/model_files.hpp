#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "container/record_checker.hpp"
#include "engine/load/description.hpp"
#include "engine/load/trunk_on_disk.hpp"
#include "io/file.hpp"
#include "pipeline/fetch/trunk_stream.hpp"
#include "pipeline/pipeline.hpp"

namespace waste::engine {

/// A container's files and their mirrors, as the pipeline wants them. `description` must outlive it.
class ModelFiles {
 public:
  /// Throws if a tokenizer, chat or vision file is not the container's own, or if a mirror is not a directory, holds
  /// another model, or holds nothing of use.
  ModelFiles(const Description& description, const EngineOptions& options);

  /// The part of `trunk` that stays on disk, each extent checked as it is read. Null if there is none.
  std::unique_ptr<pipeline::TrunkStream> stream_trunk(const TrunkOnDisk& trunk, pipeline::Pipeline& pipeline,
                                                      pipeline::Executor& executor, std::size_t buffers);
  /// A stream of whichever parts of trunk.bin it is given.
  std::unique_ptr<pipeline::TrunkStream> stream_extents(pipeline::Pipeline& pipeline,
                                                        pipeline::TrunkStream::Limits limits,
                                                        pipeline::ExtentCheck check);
  /// Each record is checked as it is read. The result refers to this object, and is for constructing one pipeline.
  pipeline::Experts open_experts();

  /// The experts of the user's own list or else the container's, most used first.
  std::vector<pipeline::ExpertId> read_usage() const;
  std::filesystem::path write_usage(const std::vector<pipeline::CachedExpert>& cached) const;

  /// An unsealed container may have been run unchecked while it was damaged, and its fingerprint does not show a
  /// repair. So only snapshots made since its weights were last written can be trusted.
  std::filesystem::file_time_type snapshots_valid_from() const;

  io::File::Access access() const { return access_; }

 private:
  /// The file of that name in the container, then in each mirror.
  pipeline::Copies open(std::string_view name) const;
  /// Runs a check. Since another copy may make up for a failure, the first is also told as a note.
  template <class Check>
  void noting_damage(const Check& check);
  void check_mirror(const std::filesystem::path& mirror) const;
  std::filesystem::path fallback_usage_file() const;

  const Description& description_;
  const container::Container& container_;
  std::vector<std::filesystem::path> mirrors_;
  std::filesystem::path usage_file_;
  io::File::Access access_;
  bool verify_;
  std::function<void(std::string_view)> on_note_;
  std::optional<container::RecordChecker> checker_;
  std::atomic<bool> told_of_damage_ = false;
  std::vector<std::vector<float>> codebooks_;
};

}  // namespace waste::engine
