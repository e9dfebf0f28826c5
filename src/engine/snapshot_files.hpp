#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "engine/keys.hpp"
#include "model/state.hpp"

namespace waste::engine {

/// Snapshots in a directory, the least recently used going first when they outgrow its cap. Several models may share
/// the directory and its cap. Only files named as this class names them are ever deleted.
class SnapshotFiles {
 public:
  /// Creates the directory, or throws.
  SnapshotFiles(std::filesystem::path directory, std::uint64_t cap_bytes, std::uint64_t fingerprint, bool kv_f16);

  /// Among the files that fit a state of `capacity` positions, the one that serves most of `wanted`.
  struct Match {
    std::filesystem::path file;
    std::size_t positions = 0;
  };
  Match find(std::span<const Key> wanted, bool can_rewind, std::size_t capacity) const;
  /// Throws if the file is gone or damaged, and forgets it.
  void read(const std::filesystem::path& file, model::State& state);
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
  std::vector<Entry> entries_;
};

}  // namespace waste::engine
