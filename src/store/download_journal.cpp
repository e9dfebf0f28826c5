#include "store/download_journal.hpp"

#include <nlohmann/json.hpp>

#include "checkpoint/hub_name.hpp"
#include "io/atomic_file.hpp"
#include "support/fail.hpp"

namespace waste::store {
namespace {

constexpr int download_journal_version = 1;

}  // namespace

DownloadJournal read_download_journal(const std::filesystem::path& file) {
  DownloadJournal journal;
  int version = 0;
  try {
    const Json json = read_json_file(file, 16 * mib);
    json.at("version").get_to(version);
    json.at("name").get_to(journal.origin.name);
    json.at("revision").get_to(journal.origin.revision);
    json.at("commit").get_to(journal.origin.commit);
    if (!checkpoint::is_hub_word(journal.origin.commit)) journal.origin.commit.clear();
    for (const auto& [name, facts] : json.at("files").items()) {
      DownloadJournal::File& progress = journal.files[name];
      facts.at("bytes").get_to(progress.info.bytes);
      facts.at("tag").get_to(progress.info.stamp);
      facts.at("done").get_to(progress.done_bytes);
    }
  } catch (const std::exception&) {
    journal = {};
  }
  if (version > download_journal_version) {
    fail(ErrorCode::unsupported, "{} is of a later release; upgrade waste-pipe, or discard it with `waste-pipe rm`",
         file.string());
  }
  return journal;
}

void write_download_journal(const std::filesystem::path& file, const DownloadJournal& journal) {
  Json json = {{"version", download_journal_version},
               {"name", journal.origin.name},
               {"revision", journal.origin.revision},
               {"commit", journal.origin.commit},
               {"files", Json::object()}};
  for (const auto& [name, progress] : journal.files) {
    json["files"][name] = {{"bytes", progress.info.bytes}, {"tag", progress.info.stamp}, {"done", progress.done_bytes}};
  }
  io::write_file_atomically(file, json.dump(1) + '\n');
}

}  // namespace waste::store
