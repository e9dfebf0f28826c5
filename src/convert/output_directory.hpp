#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "convert/journal.hpp"
#include "convert/replacement.hpp"
#include "support/directory_lock.hpp"

namespace waste::convert {

/// The directory that a conversion fills, locked against other converters for this object's life. While the work is
/// unfinished it has a journal, and either no manifest or the whole container that is being replaced. Only
/// container_files() are ever deleted.
class OutputDirectory {
 public:
  /// Changes nothing. Throws if the directory is in use or holds something else, or, without `force`, if it holds a
  /// finished container or a journal that cannot be read.
  OutputDirectory(std::filesystem::path path, bool force);

  const std::filesystem::path& path() const { return path_; }
  /// The directory, or the nearest one above it that exists.
  std::filesystem::path existing_path() const;
  const Replacement& replacement() const { return replacement_; }
  /// Where the conversion that has this journal writes.
  const std::filesystem::path& destination(const Journal& journal) const;

  // As the directory was found:
  bool holds_container() const { return holds_container_; }
  /// Of an unfinished conversion that has done any work.
  const std::optional<Journal>& journal() const { return journal_; }
  /// Whether that work is all that is left of some shard.
  bool holds_reclaimed_work() const { return holds_reclaimed_work_; }

  /// Where the opening of a shard is kept once the shard is deleted.
  std::filesystem::path kept_opening(const std::string& shard) const;

  /// Creates the directory and saves `journal`. If that has no steps done, deletes any unfinished work.
  void begin(const Journal& journal, std::span<const std::string> large_files);
  void save(const Journal& journal) const;
  /// Once the manifest is published: swaps the container in if it replaces another, and deletes the work folder.
  void finish(Journal journal, const checkpoint::Notes& note) const;

 private:
  void inspect(bool force);
  void read_journal(bool force);

  std::filesystem::path path_;
  std::filesystem::path work_;
  Replacement replacement_;
  std::shared_ptr<DirectoryLock> lock_;
  std::optional<Journal> journal_;
  bool holds_container_ = false;
  bool holds_reclaimed_work_ = false;
};

}  // namespace waste::convert
