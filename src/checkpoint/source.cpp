#include "checkpoint/source.hpp"

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "checkpoint/hub.hpp"
#include "checkpoint/hub_cache.hpp"
#include "checkpoint/hub_name.hpp"
#include "io/links.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::checkpoint {
namespace {

class DirectorySource final : public Source {
 public:
  DirectorySource(std::filesystem::path directory, Origin origin)
      : directory_(std::move(directory)), origin_(std::move(origin)) {}

  std::string name() const override { return directory_.string(); }
  Origin origin() const override { return origin_; }

  std::optional<FileInfo> find(const std::string& file) const override {
    const auto path = directory_ / file;
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (status.type() == std::filesystem::file_type::not_found) {
      if (!io::is_link(path)) return std::nullopt;
      fail(ErrorCode::io, "{} is a symbolic link to a file that is missing; the copy is incomplete", path.string());
    }
    if (!error && !is_regular_file(status)) fail(ErrorCode::bad_file, "{} is not a regular file", path.string());
    const auto bytes = std::filesystem::file_size(path, error);
    if (error) fail(ErrorCode::io, "cannot read {}: {}", path.string(), error.message());
    const auto modified = std::filesystem::last_write_time(path, error).time_since_epoch().count();
    return FileInfo{bytes, std::to_string(static_cast<std::int64_t>(modified))};
  }

  void read(const std::string& file, std::uint64_t offset, std::span<std::byte> out) const override {
    std::ifstream in(directory_ / file, std::ios::binary);
    in.seekg(static_cast<std::streamoff>(offset));
    if (in.read(reinterpret_cast<char*>(out.data()), static_cast<std::streamsize>(out.size()))) return;
    const std::string cause = in.eof() ? "it ends early" : std::generic_category().message(errno);
    fail(ErrorCode::io, "cannot read {}: {}", name_of(file), cause);
  }

 private:
  std::filesystem::path directory_;
  Origin origin_;
};

}  // namespace

std::string Source::name_of(std::string_view file) const { return (std::filesystem::path(name()) / file).string(); }

std::optional<std::string> Source::read_whole(const std::string& file, std::uint64_t limit_bytes) const {
  const auto info = find(file);
  if (!info) return std::nullopt;
  if (info->bytes > limit_bytes) {
    fail(ErrorCode::bad_file, "{} is larger than the limit of {}", name_of(file), format_size(limit_bytes));
  }
  std::string bytes(info->bytes, '\0');
  read(file, 0, std::as_writable_bytes(std::span(bytes)));
  refuse_lfs_pointer(bytes, name_of(file));
  return bytes;
}

std::optional<Json> Source::read_json(const std::string& file) const {
  auto bytes = read_whole(file, max_config_bytes);
  if (!bytes) return std::nullopt;
  Json json = parse_json(decode_model_text(std::move(*bytes), name_of(file)), name_of(file));
  if (!json.is_object()) fail(ErrorCode::bad_file, "{} is not a JSON object", name_of(file));
  return std::optional<Json>(std::in_place, std::move(json));
}

void refuse_lfs_pointer(std::string_view start, std::string_view file) {
  if (!start.starts_with("version https://git-lfs")) return;
  fail(ErrorCode::bad_file, "{} is a Git LFS pointer, not the file itself; run `git lfs pull` there", file);
}

bool is_hub_name(std::string_view source) { return source.starts_with(hub_scheme); }

std::unique_ptr<Source> open_directory(const std::filesystem::path& directory, Origin origin) {
  std::error_code error;
  if (!std::filesystem::is_directory(directory, error)) {
    fail(ErrorCode::io, "{} is not a directory; give a checkpoint's directory or hf:OWNER/NAME", directory.string());
  }
  return std::make_unique<DirectorySource>(directory, std::move(origin));
}

std::unique_ptr<Source> open_source(const std::string& source, const std::stop_token& stop, Notes on_note,
                                    const Origin& earlier) {
  if (!is_hub_name(source)) {
    LocalCheckpoint local = locate_checkpoint(source, earlier);
    return open_directory(local.directory, std::move(local.origin));
  }
  HubOptions options = hub_options_from_environment();
  options.on_note = std::move(on_note);
  return open_hub(source, std::move(options), stop, earlier);
}

Json read_config(const Source& source) {
  auto config = source.read_json("config.json");
  if (!config)
    fail(ErrorCode::io, "{} was not found; check the model's name and revision", source.name_of("config.json"));
  return std::move(*config);
}

}  // namespace waste::checkpoint
