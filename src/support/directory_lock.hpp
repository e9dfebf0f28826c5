#pragma once

#include <filesystem>
#include <string_view>

namespace waste {

/// Keeps other holders of such a lock out of a directory. The system releases it however the process ends.
class DirectoryLock {
 public:
  /// Throws if the directory cannot be opened, or with "another `activity` is writing to DIRECTORY" if it is held.
  DirectoryLock(const std::filesystem::path& directory, std::string_view activity);
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock();

 private:
  int descriptor_;
};

}  // namespace waste
