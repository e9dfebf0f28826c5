#include "checkpoint/hub_cache.hpp"

#include <fmt/ranges.h>

#include <set>
#include <sstream>

#include "checkpoint/hub_name.hpp"
#include "io/links.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::checkpoint {
namespace {

namespace fs = std::filesystem;

bool is_cache_folder(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_directory(folder / "snapshots", ignored) && !fs::exists(folder / "config.json", ignored);
}

/// hf:OWNER/NAME; empty if the folder has been renamed.
std::string cached_model_name(const fs::path& folder) {
  constexpr std::string_view start = "models--";
  const std::string name = io::real_path(folder).filename().string();
  const auto dashes = name.find("--", start.size());
  if (!name.starts_with(start) || dashes == std::string::npos) return {};
  const std::string owner = name.substr(start.size(), dashes - start.size());
  const std::string model = name.substr(dashes + 2);
  return is_hub_word(owner) && is_hub_word(model) ? fmt::format("{}{}/{}", hub_scheme, owner, model) : "";
}

/// An empty `revision` means main or, where a download by commit left no refs, the only snapshot.
LocalCheckpoint choose_snapshot(const fs::path& folder, const std::string& revision, const Origin& earlier) {
  std::error_code ignored;
  std::set<std::string> commits;
  for (const auto& entry : fs::directory_iterator(folder / "snapshots", ignored)) {
    const std::string name = entry.path().filename().string();
    if (entry.is_directory(ignored) && is_hub_word(name)) commits.insert(name);
  }

  Origin origin{cached_model_name(folder), revision.empty() ? "main" : revision, revision};
  const fs::path ref = folder / "refs" / origin.revision;
  if (origin.continues(earlier) && commits.contains(earlier.commit)) {
    origin.commit = earlier.commit;
  } else if (fs::is_regular_file(ref, ignored)) {
    std::istringstream(decode_model_text(read_file(ref, kib), ref.string())) >> origin.commit;
  } else if (revision.empty() && commits.size() == 1) {
    origin.commit = *commits.begin();
  }
  if (commits.empty()) fail(ErrorCode::io, "{} has no snapshot; the download is incomplete", folder.string());
  if (!commits.contains(origin.commit)) {
    fail(ErrorCode::io, "{} has no snapshot of the revision {}; name one that it has: @{}", folder.string(),
         origin.revision, fmt::join(commits, ", @"));
  }
  return {folder / "snapshots" / origin.commit, origin};
}

}  // namespace

LocalCheckpoint locate_checkpoint(const std::string& source, const Origin& earlier) {
  if (is_cache_folder(source)) return choose_snapshot(source, "", earlier);
  const fs::path real = io::real_path(source);
  if (real.empty()) {
    const auto at = source.rfind('@');
    if (at == std::string::npos || !is_cache_folder(source.substr(0, at))) return {source};
    return choose_snapshot(source.substr(0, at), source.substr(at + 1), earlier);
  }
  const std::string commit = real.filename().string();
  if (real.parent_path().filename() != "snapshots" || !is_hub_word(commit)) return {source};
  const std::string name = cached_model_name(real.parent_path().parent_path());
  return {source, name.empty() ? Origin() : Origin{name, commit, commit}};
}

}  // namespace waste::checkpoint
