#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "convert/journal.hpp"

namespace waste::convert {

/// The directory that a conversion fills, locked against other converters for this object's life. While the work is
/// unfinished it has a journal and no manifest. Only files with a container's names are ever deleted.
class OutputDirectory {
 public:
  /// Changes nothing. Throws if the directory is in use or holds something else, or, without `force`, if it holds a
  /// finished container or a journal that cannot be read.
  OutputDirectory(std::filesystem::path path, bool force);

  const std::filesystem::path& path() const { return path_; }
  /// Of an earlier, unfinished conversion.
  const std::optional<Journal>& journal() const { return journal_; }
  /// Where the opening of a shard is kept once the shard is deleted.
  std::filesystem::path kept_opening(const std::string& shard) const;

  /// The directory, or the nearest one above it that exists.
  std::filesystem::path existing_path() const;
  /// What starting afresh would delete.
  std::uint64_t container_bytes() const;

  /// Creates the directory and saves `journal`. If that has no steps done, deletes any container that was here.
  void begin(const Journal& journal);
  void save(const Journal& journal) const;
  /// Once the manifest is published.
  void finish() const;

 private:
  class Lock;

  void inspect(bool force);

  std::filesystem::path path_;
  std::filesystem::path work_;
  std::shared_ptr<Lock> lock_;
  std::optional<Journal> journal_;
};

/// Deletes a file or a link, if it is there.
void remove_file(const std::filesystem::path& path);

}  // namespace waste::convert
