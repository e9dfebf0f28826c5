#include "container/sealed_files.hpp"

#include <algorithm>
#include <array>

#include "io/file.hpp"
#include "io/links.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::container {
namespace {

constexpr std::array<std::string_view, 11> small_files{checksums_file,
                                                       chat_file,
                                                       "tokenizer.model",
                                                       "tiktoken.model",
                                                       "specials.json",
                                                       "tokenizer.json",
                                                       "tokenizer_config.json",
                                                       "special_tokens_map.json",
                                                       "chat_template.jinja",
                                                       "generation_config.json",
                                                       "vision.json"};

/// Users write their own chat.json, or delete it. Damage keeps a file's size, and an edit seldom does.
void check_chat_file(const std::filesystem::path& path, FileChecksum expected) {
  if (!io::has_entry(path)) return;
  const io::File file(path);
  if (file.size() != expected.bytes || crc32(file, 0, expected.bytes) == expected.crc) return;
  fail(ErrorCode::bad_file,
       "{} is damaged: it has its first size but not its checksum; if you edited it, add a blank line to it",
       path.string());
}

}  // namespace

bool is_sidecar(std::string_view file) { return file != checksums_file && std::ranges::count(small_files, file) > 0; }

std::map<std::string, FileChecksum> checksum_small_files(const std::filesystem::path& directory) {
  std::map<std::string, FileChecksum> files;
  for (const std::string_view name : small_files) {
    if (!io::has_entry(directory / name)) continue;
    const io::File file(directory / name);
    files.emplace(name, FileChecksum{file.size(), crc32(file, 0, file.size())});
  }
  return files;
}

void check_sealed_file(const std::filesystem::path& file, FileChecksum expected) {
  if (file.filename() == chat_file) return check_chat_file(file, expected);
  if (!io::has_entry(file)) {
    fail(ErrorCode::bad_file, "{} is missing but the manifest lists it; the copy is incomplete", file.string());
  }
  const io::File opened(file);
  if (opened.size() == expected.bytes && crc32(opened, 0, expected.bytes) == expected.crc) return;
  fail(ErrorCode::bad_file, "{} is damaged, edited or another model's: its checksum does not match; {}", file.string(),
       restore_advice);
}

void refuse_unsealed_files(const std::filesystem::path& directory, const Manifest& manifest) {
  const auto is_listed = [&](std::string_view name) { return manifest.sealed_files.contains(std::string(name)); };
  if (!is_listed("tokenizer.model") && !is_listed("tiktoken.model") && !is_listed("tokenizer.json")) return;
  std::error_code unknown;
  for (const std::string_view name : small_files) {
    if (name == chat_file || is_listed(name) || !std::filesystem::exists(directory / name, unknown)) continue;
    fail(ErrorCode::bad_file,
         "{} is not this container's, and would change its answers; remove it, or add it to the checkpoint and convert "
         "again",
         (directory / name).string());
  }
}

std::span<const std::string_view> small_file_names() { return small_files; }

void check_sealed_files(const std::filesystem::path& directory, const Manifest& manifest) {
  for (const auto& [name, expected] : manifest.sealed_files) check_sealed_file(directory / name, expected);
  refuse_unsealed_files(directory, manifest);
}

}  // namespace waste::container
