#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/session/keys.hpp"
#include "model/state.hpp"
#include "waste/model.hpp"

namespace waste::engine {

/// Snapshots in a directory, the least recently used going first when they outgrow its cap. Several models may share
/// the directory and its cap. Only this user's files, named as this class names them, are ever deleted. Thread-safe.
class SnapshotFiles {
 public:
  /// Creates the options' state_dir, or throws. `rounding` names the settings that change a state's bits; snapshots
  /// made under others are left alone. Those older than `valid_from` are not used.
  SnapshotFiles(const EngineOptions& options, std::uint64_t fingerprint, std::string_view rounding,
                std::filesystem::file_time_type valid_from);

  /// The file that serves most of `wanted`.
  struct Match {
    std::filesystem::path file;
    std::size_t positions = 0;
    std::size_t held = 0;  ///< all its positions
  };
  Match find(std::span<const Key> wanted, bool can_rewind) const;
  /// Throws if the file is gone or damaged, and forgets it.
  void read(const Match& match, model::State& state);
  void write(std::span<const Key> keys, const model::State& state);

 private:
  struct Entry {
    std::filesystem::path file;
    std::vector<Key> keys;
  };
  void make_room(std::uint64_t bytes);
  void forget(const std::filesystem::path& file);

  std::filesystem::path directory_;
  std::uint64_t cap_bytes_;
  std::uint64_t fingerprint_;
  bool kv_f16_;
  std::string name_prefix_;
  std::mutex writing_;  ///< one at a time, so that the cap holds
  mutable std::mutex entries_mutex_;
  std::vector<Entry> entries_;
};

}  // namespace waste::engine
