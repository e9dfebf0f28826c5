#include "store/pull.hpp"

#include <cerrno>
#include <map>
#include <optional>
#include <system_error>

#include "convert/container_files.hpp"
#include "convert/convert.hpp"
#include "io/atomic_file.hpp"
#include "io/links.hpp"
#include "io/paths.hpp"
#include "store/download.hpp"
#include "store/foreign_files.hpp"
#include "store/layout.hpp"
#include "store/removal.hpp"
#include "support/directory_lock.hpp"
#include "support/fail.hpp"

namespace waste::store {
namespace {

void rename_or_fail(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (io::rename_file(from, to)) return;
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::io, "cannot move {} to {}: {}", from.string(), to.string(), reason);
}

std::string phase_name(convert::Phase phase) {
  if (phase == convert::Phase::trunk) return "converting the trunk";
  if (phase == convert::Phase::experts) return "converting the experts";
  return phase == convert::Phase::earlier_work ? "checking the earlier work" : "checking";
}

void require_same_widths(const Entry& entry, const Widths& widths) {
  const std::optional<Receipt> receipt = read_receipt(entry.path);
  if (!widths.are_chosen() || (receipt && receipt->widths == widths.label())) return;
  fail(ErrorCode::invalid_argument, "{} is already in the store, with {}; --force replaces it", entry.name,
       receipt ? receipt->widths : "widths of its own");
}

class Pull {
 public:
  Pull(const Store& store, const ModelName& model, const PullOptions& options, const std::optional<Entry>& earlier)
      : store_(store), model_(model), options_(options), target_(store.directory() / model.folder) {
    // The hub ignores case, so the folder may be spelled otherwise.
    if (earlier) target_ = earlier->path;
    if (earlier && !earlier->ready && target_.extension() == partial_suffix) target_.replace_extension();
    partial_ = partial_of(target_);
    staged_ = partial_ / staged_folder;
  }

  Pulled::How run() {
    require_replaceable();
    convert::make_directory(partial_);
    const DirectoryLock lock(partial_, "pull");
    try {
      const Pulled::How how = stage();
      install();
      remove_partial(partial_);
      return how;
    } catch (const Error&) {
      std::error_code not_empty;
      std::filesystem::remove(partial_, not_empty);
      throw;
    }
  }

 private:
  void require_replaceable() const {
    const std::filesystem::file_type type = io::entry_type(target_);
    if (type == std::filesystem::file_type::not_found || is_stores_own(store_, target_)) return;
    std::error_code absent;
    if (type == std::filesystem::file_type::symlink && !exists(target_, absent)) {
      fail(ErrorCode::io, "{} is a link to {}, which is not there; mount its drive, or run `waste-pipe rm {}`",
           target_.string(), io::link_target(target_).string(), model_.name);
    }
    // A removal leaves a directory with the user's own files in it.
    if (type == std::filesystem::file_type::directory && convert::container_files(target_).empty()) return;
    if (type == std::filesystem::file_type::none) return;  // creating the partial folder will say what is wrong
    fail(ErrorCode::io, "{} was not made by `waste-pipe pull`, which will not replace it; move it away first",
         target_.string());
  }

  bool is_unfinished_conversion(const std::filesystem::path& directory) const {
    return io::entry_type(directory / convert::work_folder) == std::filesystem::file_type::directory;
  }

  Pulled::How stage() const {
    // The quickstart of an earlier release converted in place.
    if (is_stores_own(store_, target_) && is_unfinished_conversion(target_) && !has_manifest(target_) &&
        io::entry_type(staged_) == std::filesystem::file_type::not_found) {
      const DirectoryLock no_conversion(target_, "conversion");
      rename_or_fail(target_, staged_);
    }
    const std::filesystem::path journal_file = partial_ / download_journal_file;
    const bool is_download = io::entry_type(journal_file) != std::filesystem::file_type::not_found;
    if (is_unfinished_conversion(staged_) || (!is_download && has_manifest(staged_))) return convert_checkpoint();

    const DownloadJournal earlier = read_download_journal(journal_file);
    const auto source = checkpoint::open_source(model_.source, options_.stop, options_.on_note, earlier.origin);
    const std::optional<container::Manifest> manifest = find_ready_made(*source);
    if (!manifest) {
      require_checkpoint(*source);
      return convert_checkpoint();
    }
    if (options_.widths.are_chosen()) {
      fail(ErrorCode::invalid_argument, "{} is a ready-made container; leave out --format, --bits and --trunk-bits",
           model_.source);
    }
    download_container(*source, *manifest, partial_, earlier, options_);
    write_receipt(staged_, {model_.source, source->origin().commit, "the widths that it was published with"});
    return Pulled::How::downloaded;
  }

  Pulled::How convert_checkpoint() const {
    if (has_manifest(staged_) && !is_unfinished_conversion(staged_) && !options_.force) {
      // It was stopped between converting and installing.
      if (!read_receipt(staged_)) write_receipt(staged_, {model_.source, "", options_.widths.label()});
      return Pulled::How::converted;
    }
    const Widths widths =
        options_.widths.are_chosen() || options_.force ? options_.widths : widths_of_unfinished(staged_);
    convert::Options options;
    options.source = model_.source;
    options.output = staged_;
    options.format = widths.format;
    options.trunk_bits = widths.trunk_bits;
    options.as_published = widths.as_published;
    options.force = options_.force;
    options.threads = options_.threads;
    options.on_note = options_.on_note;
    options.stop = options_.stop;
    std::map<convert::Phase, Progress> meters;
    options.on_progress = [&](convert::Phase phase, std::uint64_t done, std::uint64_t total) {
      if (!meters.contains(phase)) meters.emplace(phase, options_.meter(phase_name(phase)));
      meters.at(phase)(done, total);
    };
    const convert::Report report = convert::convert(options);
    write_receipt(staged_, {model_.source, report.product.commit, widths.label()});
    return Pulled::How::converted;
  }

  /// The user's own files go over to the new container. If this is cut short, the next pull finishes it.
  void install() const {
    if (io::entry_type(target_) != std::filesystem::file_type::not_found) {
      require_replaceable();
      const DirectoryLock no_conversion(target_, "conversion");
      if (!remove_own_files(target_)) {
        for (const std::string& name : convert::list_names(target_)) {
          // A receipt that could not be read is of no use to the new container.
          name == receipt_file ? convert::remove_file(target_ / name) : rename_or_fail(target_ / name, staged_ / name);
        }
        // Windows renames nothing over a directory, even an empty one.
        if (!io::delete_empty_directory(target_)) fail_with_errno("replace", target_);
      }
    }
    io::sync_directory(staged_);
    rename_or_fail(staged_, target_);
    io::sync_directory(store_.directory());
  }

  const Store& store_;
  const ModelName& model_;
  const PullOptions& options_;
  std::filesystem::path target_;
  std::filesystem::path partial_;
  std::filesystem::path staged_;
};

}  // namespace

Pulled pull(const Store& store, const ModelName& model, const PullOptions& options) {
  const std::optional<Entry> earlier = store.find(model.name);
  if (earlier && earlier->ready && !options.force) {
    require_same_widths(*earlier, options.widths);
    return {*earlier, Pulled::How::already_there};
  }
  const Pulled::How how = Pull(store, model, options, earlier).run();
  std::optional<Entry> entry = store.find(model.name);
  if (!entry) fail(ErrorCode::io, "{} was removed from {} as it arrived", model.name, store.directory().string());
  return {std::move(*entry), how};
}

}  // namespace waste::store
