#include "store/download.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <utility>
#include <vector>

#include "container/audit.hpp"
#include "container/sealed_files.hpp"
#include "convert/container_files.hpp"
#include "engine/load/description.hpp"
#include "io/file.hpp"
#include "io/paths.hpp"
#include "store/hub_digest.hpp"
#include "store/layout.hpp"
#include "support/fail.hpp"
#include "support/text_file.hpp"

namespace waste::store {
namespace {

/// The most that a crash can lose.
constexpr std::chrono::seconds journal_interval{5};

/// Whether each is required. Only a container's usual names are ever written, whatever its manifest says.
std::map<std::string, bool> files_to_look_for(const container::Manifest& manifest) {
  std::map<std::string, bool> files{{std::string(container::manifest_file), true},
                                    {std::string(container::trunk_file), true},
                                    {std::string(container::usage_file), false}};
  if (manifest.codebooks_bytes() > 0) files.emplace(container::codebooks_file, true);
  for (const container::Bank& bank : manifest.banks) files.emplace(bank.file, true);
  for (const std::string_view name : container::small_file_names()) {
    const bool is_listed = manifest.sealed_files.contains(std::string(name));
    const bool is_chat = name == "chat.json";
    const bool may_be_added = !manifest.is_sealed() && name != container::checksums_file;
    if (is_listed || is_chat || may_be_added) files.emplace(name, is_listed && !is_chat);
  }
  return files;
}

class Download {
 public:
  Download(const checkpoint::Source& source, const std::filesystem::path& partial, const PullOptions& options)
      : source_(source),
        options_(options),
        directory_(partial / staged_folder),
        journal_file_(partial / download_journal_file) {}

  void plan(const container::Manifest& manifest, const DownloadJournal& earlier) {
    for (const auto& [name, is_required] : files_to_look_for(manifest)) {
      const std::optional<checkpoint::FileInfo> info = source_.find(name);
      if (!info && is_required) {
        fail(ErrorCode::bad_file, "{} is missing, so the container there is incomplete", source_.name_of(name));
      }
      if (!info) continue;
      std::error_code absent;
      const std::uint64_t present = file_size(directory_ / name, absent);
      const auto before = earlier.files.find(name);
      const bool goes_on = !absent && before != earlier.files.end() && before->second.info == *info;
      const std::uint64_t done = goes_on ? std::min({before->second.done_bytes, present, info->bytes}) : 0;
      journal_.files[name] = {*info, done};
      total_bytes_ += info->bytes;
      done_bytes_ += done;
    }
    journal_.origin = source_.origin();
    if (done_bytes_ > 0) {
      options_.on_note(
          fmt::format("resuming the download; {} of {} is here", format_size(done_bytes_), format_size(total_bytes_)));
    }
  }

  void fetch_all() {
    clear_the_way();
    for (auto& [name, progress] : journal_.files) {
      const bool resumed = progress.done_bytes > 0;
      if (fetch(name, progress)) continue;
      forget(name);
      if (resumed && fetch(name, progress)) continue;
      forget(name);
      fail(ErrorCode::bad_file, "{} arrived damaged: it lacks the hash that the hub gives; run the same command again",
           source_.name_of(name));
    }
  }

  void check_all() {
    std::vector<std::string> faults;
    const auto on_fault = [&](std::string_view line) { faults.emplace_back(line); };
    try {
      const auto on_progress = options_.meter("checking");
      container::audit(container::Container(directory_), {on_fault, on_progress, options_.stop});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::bad_file) throw;
      on_fault(error.what());
    }
    if (faults.empty()) return;
    for (const auto& file : journal_.files) {
      const std::string path = (directory_ / file.first).string();
      const auto names_it = [&](const std::string& fault) { return fault.find(path) != std::string::npos; };
      if (std::ranges::any_of(faults, names_it)) forget(file.first);
    }
    std::string fault = faults.front();
    fault.erase(std::min(fault.size(), fault.find(fmt::format("; {}", container::restore_advice))));
    fail(ErrorCode::bad_file, "{}; run the same command to fetch it again, and if that fails too, {} is damaged", fault,
         source_.name());
  }

 private:
  /// Deletes what another revision left, and throws unless the rest fits.
  void clear_the_way() {
    convert::make_directory(directory_);
    write_download_journal(journal_file_, journal_);
    std::uint64_t reusable_bytes = 0;
    for (const std::string& name : convert::container_files(directory_)) {
      if (!journal_.files.contains(name)) convert::remove_file(directory_ / name);
      std::error_code absent;
      const std::uint64_t bytes = file_size(directory_ / name, absent);
      if (!absent) reusable_bytes += bytes;
    }
    const std::uint64_t needed = total_bytes_ - std::min(total_bytes_, reusable_bytes);
    if (const std::uint64_t room = io::free_bytes(directory_).value_or(UINT64_MAX); needed > room) {
      fail(ErrorCode::io, "{} needs {} more but the drive of {} has {} free; make room, or move the store",
           source_.name(), format_size(needed), directory_.string(), format_size(room));
    }
  }

  void forget(const std::string& name) {
    done_bytes_ -= std::exchange(journal_.files.at(name).done_bytes, 0);
    write_download_journal(journal_file_, journal_);
  }

  /// Returns whether the whole file has the hub's hash.
  bool fetch(const std::string& name, DownloadJournal::File& progress) {
    const io::File file(directory_ / name, io::File::Access::update);
    file.resize(progress.done_bytes);
    HubDigest digest(progress.info);
    if (digest.can_check() && progress.done_bytes > 0) {
      const Progress on_progress = options_.meter(fmt::format("checking {}", name));
      std::uint64_t checked = 0;
      file.scan(0, progress.done_bytes, options_.stop, [&](std::span<const std::byte> block) {
        digest.add(block);
        on_progress(checked += block.size(), progress.done_bytes);
      });
    }
    const auto commit = [&] {
      file.sync();
      write_download_journal(journal_file_, journal_);
    };
    try {
      append_the_rest(name, file, progress, digest, commit);
    } catch (const Error&) {
      commit();
      throw;
    }
    commit();
    return digest.matches();
  }

  /// Several pieces are in flight, and they are written in order, so that one number tells how far a file has got.
  void append_the_rest(const std::string& name, const io::File& file, DownloadJournal::File& progress,
                       HubDigest& digest, const std::function<void()>& commit) {
    const auto read_piece = [&](std::uint64_t offset) {
      std::vector<std::byte> piece(std::min(options_.piece_bytes, progress.info.bytes - offset));
      source_.read(name, offset, piece);
      return piece;
    };
    std::deque<std::future<std::vector<std::byte>>> in_flight;
    auto committed = std::chrono::steady_clock::now();
    for (std::uint64_t asked = progress.done_bytes; progress.done_bytes < progress.info.bytes;) {
      if (options_.stop.stop_requested()) fail(ErrorCode::cancelled, "the download was stopped");
      for (; asked < progress.info.bytes && in_flight.size() < source_.connections(); asked += options_.piece_bytes) {
        in_flight.push_back(std::async(std::launch::async, read_piece, asked));
      }
      const std::vector<std::byte> piece = in_flight.front().get();
      in_flight.pop_front();
      file.write(progress.done_bytes, piece);
      digest.add(piece);
      progress.done_bytes += piece.size();
      on_download_(done_bytes_ += piece.size(), total_bytes_);
      if (std::chrono::steady_clock::now() - committed < journal_interval) continue;
      commit();
      committed = std::chrono::steady_clock::now();
    }
  }

  const checkpoint::Source& source_;
  const PullOptions& options_;
  std::filesystem::path directory_;
  std::filesystem::path journal_file_;
  Progress on_download_ = options_.meter("downloading");
  DownloadJournal journal_;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t done_bytes_ = 0;
};

}  // namespace

std::optional<container::Manifest> find_ready_made(const checkpoint::Source& source) {
  // Other tools call a file manifest.json too.
  const std::string file(container::manifest_file);
  if (!source.find(file) || !source.find(std::string(container::trunk_file))) return std::nullopt;
  const std::string name = source.name_of(file);
  container::Manifest manifest = container::parse_manifest(
      decode_text(source.read_whole(file, container::max_manifest_bytes).value_or(""), name), name);
  for (const container::Bank& bank : manifest.banks) {
    if (bank.file == fmt::format("experts-L{}.bin", bank.layer)) continue;
    fail(ErrorCode::unsupported, "{} keeps layer {} in {}, which pull does not write; fetch it with `hf download`",
         name, bank.layer, bank.file);
  }
  const engine::Description runnable(manifest, name);
  return manifest;
}

void download_container(const checkpoint::Source& source, const container::Manifest& manifest,
                        const std::filesystem::path& partial, const DownloadJournal& earlier,
                        const PullOptions& options) {
  Download download(source, partial, options);
  download.plan(manifest, earlier);
  download.fetch_all();
  download.check_all();
}

}  // namespace waste::store
