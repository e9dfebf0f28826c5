#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "checkpoint/source.hpp"

namespace waste::convert {

/// A container that is built in the work folder of the one that it replaces, and then takes its place at a stroke.
///
/// Exchanging two directories would fail on a mount point, on NFS and under a parent that is not the user's, and would
/// move the user's other files. So each file becomes a link through WORK/current, which leads to the old files; one
/// rename points that at the new ones; and they then replace the links. At every moment one whole container opens.
/// A filesystem without links, such as exFAT, has a moment with neither, which settle() also ends.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& directory);

  /// Where the new container is built.
  const std::filesystem::path& staging() const { return staging_; }
  /// The directory on another drive that the old container's file of this name links into, if it can be written.
  std::optional<std::filesystem::path> linked_directory(std::string_view name) const;

  /// Creates staging(). Of the `large_files`, those with a linked_directory() become links to new files there.
  void prepare(std::span<const std::string> large_files) const;
  /// Once the new container is published. What the old one's links led to may serve others, so it is only noted.
  void put_in_force(const checkpoint::Notes& note) const;

  /// Whether the new container is the one in force. True from that moment of put_in_force() until tidy().
  bool has_happened() const;
  /// Completes a swap that has happened, and undoes any other.
  void settle() const;
  /// After settle(): deletes the old files, if they were replaced, and all trace of the swap.
  void tidy() const;
  /// After settle(): deletes whatever is in staging(), and the files that it links to.
  void discard() const;

 private:
  bool link_old_files(std::span<const std::string> names) const;
  void point(const std::filesystem::path& link, const std::filesystem::path& target) const;

  std::filesystem::path directory_;
  std::filesystem::path work_;
  std::filesystem::path staging_;
  std::filesystem::path old_;
  std::filesystem::path current_;
};

}  // namespace waste::convert
