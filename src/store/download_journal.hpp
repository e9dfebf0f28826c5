#pragma once
// What an unfinished download of a container has made durable.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "checkpoint/source.hpp"

namespace waste::store {

struct DownloadJournal {
  struct File {
    checkpoint::FileInfo info;
    std::uint64_t done_bytes = 0;
  };

  checkpoint::Origin origin;
  std::map<std::string, File> files;
};

/// Empty if the file is absent or damaged, since all that it tells of can be fetched again. Throws if it is of a later
/// version.
DownloadJournal read_download_journal(const std::filesystem::path& file);
void write_download_journal(const std::filesystem::path& file, const DownloadJournal& journal);

}  // namespace waste::store
