#include "cli/terminal/history_file.hpp"

#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/json.hpp"
#include "support/output_file.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

constexpr int history_version = 1;
constexpr std::size_t most_history_entries = 500;
constexpr std::size_t longest_history_entry_bytes = 2 * kib;

}  // namespace

std::vector<std::string> read_history(const std::filesystem::path& file) try {
  if (std::error_code absent; std::filesystem::file_size(file, absent) == 0 || absent) return {};
  const Json history = read_json_file(file, 8 * mib);
  if (history.at("chat_history") != history_version) {
    fail(ErrorCode::unsupported, "{} was written by a newer waste-pipe", file.string());
  }
  return history.at("entries").get<std::vector<std::string>>();
} catch (const Json::exception&) {
  fail(ErrorCode::bad_file, "{} is not a chat's history", file.string());
}

void add_to_history(const std::filesystem::path& file, const std::string& entry) {
  if (entry.starts_with(' ') || entry.size() > longest_history_entry_bytes) return;
  std::vector<std::string> entries = read_history(file);
  std::erase(entries, entry);
  entries.push_back(entry);
  if (entries.size() > most_history_entries) entries.erase(entries.begin(), entries.end() - most_history_entries);

  std::error_code left_to_the_write;
  std::filesystem::create_directories(file.parent_path(), left_to_the_write);
  const FileKind checked_above{"a chat's history", [](std::string_view) { return true; }};
  OutputFile output(file, checked_above, io::AtomicFile::Readers::owner);
  output.write(Json{{"chat_history", history_version}, {"entries", entries}}.dump(1) + '\n');
  output.commit();
}

}  // namespace waste::cli
