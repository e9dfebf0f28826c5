#pragma once
// Where a checkpoint's files come from.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "support/json.hpp"
#include "support/sizes.hpp"

namespace waste::checkpoint {

inline constexpr std::uint64_t max_config_bytes = 16 * mib;

/// Takes a line that a user would want to see. May be called from any thread.
using Notes = std::function<void(std::string_view)>;

struct FileInfo {
  std::uint64_t bytes = 0;
  std::string stamp;  ///< changes when the content does: a modification time or an entity tag

  bool operator==(const FileInfo&) const = default;
};

/// Which of the hub's models a source is. Empty where that is not known.
struct Origin {
  std::string name;      ///< hf:OWNER/NAME
  std::string revision;  ///< as asked for
  std::string commit;

  /// Whether `earlier` asked for the same thing, so that its commit stands.
  bool continues(const Origin& earlier) const { return name == earlier.name && revision == earlier.revision; }
};

/// A flat set of named files, read by ranges. Every member may be called from several threads at once.
class Source {
 public:
  virtual ~Source() = default;

  /// The source itself, as messages name it.
  virtual std::string name() const = 0;
  /// Nothing if there is no such file.
  virtual std::optional<FileInfo> find(const std::string& file) const = 0;
  /// Fills all of `out` or throws.
  virtual void read(const std::string& file, std::uint64_t offset, std::span<std::byte> out) const = 0;
  /// The commit may be unknown until a file has been looked for.
  virtual Origin origin() const { return {}; }
  /// How many reads are worth having in flight.
  virtual std::size_t connections() const { return 1; }

  std::string name_of(std::string_view file) const;
  /// Nothing if there is no such file. Throws if it is over the limit or is a Git LFS pointer.
  std::optional<std::string> read_whole(const std::string& file, std::uint64_t limit_bytes) const;
  /// Nothing if there is no such file.
  std::optional<Json> read_json(const std::string& file) const;
};

/// Throws if `start`, the first bytes of `file`, are those that Git leaves in place of a large file.
void refuse_lfs_pointer(std::string_view start, std::string_view file);

bool is_hub_name(std::string_view source);

std::unique_ptr<Source> open_directory(const std::filesystem::path& directory, Origin origin = {});

/// A directory, a folder of the hub's cache with an optional @REVISION, or hf:OWNER/NAME[@REVISION] with the
/// environment's hub settings. `stop` ends downloads, and `on_note` hears of long waits. If `earlier` is of the same
/// model and revision, its commit is used, wherever the revision has moved since.
std::unique_ptr<Source> open_source(const std::string& source, const std::stop_token& stop = {}, Notes on_note = {},
                                    const Origin& earlier = {});

/// config.json as published. Nothing else is fetched.
Json read_config(const Source& source);

}  // namespace waste::checkpoint
