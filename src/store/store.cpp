#include "store/store.hpp"

#include <algorithm>
#include <tuple>

#include "container/manifest.hpp"
#include "convert/container_files.hpp"
#include "io/links.hpp"
#include "store/layout.hpp"
#include "store/model_name.hpp"
#include "support/files.hpp"
#include "support/strings.hpp"
#include "waste/error.hpp"

namespace waste::store {
namespace {

namespace fs = std::filesystem;

std::uint64_t bytes_of_files(const fs::path& directory) {
  std::uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(directory, error), end; !error && file != end; file.increment(error)) {
    std::error_code not_a_file;
    const std::uint64_t bytes = file->file_size(not_a_file);
    if (!not_a_file) total += bytes;
  }
  return total;
}

std::chrono::system_clock::time_point time_of_change(const fs::path& path) {
  std::error_code absent;
  const fs::file_time_type time = last_write_time(path, absent);
  if (absent) return {};
  return std::chrono::time_point_cast<std::chrono::system_clock::duration>(std::chrono::file_clock::to_sys(time));
}

/// Nothing if it is neither a container nor the beginnings of one.
std::optional<Entry> entry_at(const fs::path& path) {
  const bool is_partial = path.extension() == partial_suffix && path.stem().extension() == container_suffix;
  const fs::path folder = is_partial ? path.stem() : path.filename();
  const fs::path files = is_partial ? path / staged_folder : path;
  const bool is_suffixed = folder.extension() == container_suffix;
  const std::optional<Receipt> receipt = read_receipt(files);
  std::error_code absent;

  Entry entry;
  entry.ready = !is_partial && has_manifest(path) && (is_suffixed || exists(path / container::trunk_file, absent));
  const bool is_begun = is_partial ? exists(files, absent) : receipt || exists(path / convert::work_folder, absent);
  const bool leads_nowhere = is_suffixed && io::is_link(path) && !exists(path, absent);
  if (!entry.ready && !is_begun && !leads_nowhere) return std::nullopt;

  const std::optional<ModelName> model = model_in_folder(folder.string());
  entry.name = model ? model->name : (is_suffixed ? folder.stem() : folder).string();
  entry.path = path;
  if (model) entry.source = model->source;
  if (receipt) std::tie(entry.source, entry.commit) = std::tie(receipt->source, receipt->commit);
  entry.bytes = bytes_of_files(files);
  entry.modified = time_of_change(entry.ready ? path / container::manifest_file : files);
  return entry;
}

}  // namespace

fs::path Store::default_directory() { return user_cache_dir() / "models"; }

std::vector<Entry> Store::list() const {
  std::vector<Entry> entries;
  for (const std::string& folder : convert::list_names(directory_)) {
    if (auto entry = entry_at(directory_ / folder)) entries.push_back(std::move(*entry));
  }
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::tuple(ascii_lower(entry.name), !entry.ready, entry.path); });
  return entries;
}

std::optional<Entry> Store::find(std::string_view name) const {
  const std::vector<Entry> entries = list();
  const auto named = [&](std::string_view wanted) -> std::optional<Entry> {
    const auto found =
        std::ranges::find(entries, ascii_lower(wanted), [](const Entry& entry) { return ascii_lower(entry.name); });
    return found == entries.end() ? std::nullopt : std::optional(*found);
  };
  if (auto entry = named(name)) return entry;
  const std::string untagged = replace_all(name, ":latest", "");
  if (auto entry = named(untagged)) return entry;
  try {
    if (const std::optional<ModelName> model = parse_model_name(untagged)) return named(model->name);
  } catch (const Error&) {
    return std::nullopt;
  }

  std::optional<Entry> only;
  const std::string lower = ascii_lower(untagged);
  for (const Entry& entry : entries) {
    const std::string source = ascii_lower(entry.source);
    if (source.empty() ||
        (source.substr(source.find('/') + 1) != lower && source.substr(source.find(':') + 1) != lower))
      continue;
    if (only && only->name != entry.name) return std::nullopt;
    if (!only) only = entry;
  }
  return only;
}

}  // namespace waste::store
