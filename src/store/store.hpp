#pragma once
// A folder of containers that are found by name. docs/store.md gives its layout.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waste::store {

struct Entry {
  std::string name;
  std::filesystem::path path;
  std::string source;  ///< hf:OWNER/NAME[@REVISION], if it is known
  std::string commit;
  std::uint64_t bytes = 0;
  std::chrono::system_clock::time_point modified;
  bool ready = false;  ///< if not, it is an unfinished pull, or a link that leads nowhere
};

/// Holds no state but the folder's path, so it is thread-safe and sees what other processes do. Uses no network.
class Store {
 public:
  /// The folder need not exist.
  explicit Store(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// In the user's cache directory.
  static std::filesystem::path default_directory();

  const std::filesystem::path& directory() const { return directory_; }

  /// By name. A model that is being replaced comes twice, first as it is.
  std::vector<Entry> list() const;

  /// By Entry::name in any case, by whatever parse_model_name() takes, or by a repository's name if only one has it.
  /// Of two entries, the ready one.
  std::optional<Entry> find(std::string_view name) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace waste::store
