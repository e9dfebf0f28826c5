#include "container/container.hpp"

#include "container/checksums.hpp"
#include "container/codebooks.hpp"
#include "container/sealed_files.hpp"
#include "io/file.hpp"
#include "io/links.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::container {
namespace {

/// Says what `directory` is instead, if it has no manifest.
void require_manifest(const std::filesystem::path& directory) {
  std::error_code error;
  const auto type = std::filesystem::status(directory, error).type();
  if (error) fail(ErrorCode::io, "cannot open {}: {}", directory.string(), error.message());
  if (type != std::filesystem::file_type::directory) {
    fail(ErrorCode::io, "{} is a file, but a container is a directory with a {} in it", directory.string(),
         manifest_file);
  }
  const auto lacks = [&](std::string_view name) { return !io::has_entry(directory / name); };
  if (!lacks(manifest_file)) return;
  const char* advice = "it is not a container";
  if (!lacks("config.json")) advice = "it looks like a checkpoint, which `waste-pipe convert` makes into a container";
  if (!lacks(trunk_file)) advice = "its conversion or copy did not finish";
  fail(ErrorCode::io, "{} has no {}; {}", directory.string(), manifest_file, advice);
}

Manifest read_manifest(const std::filesystem::path& directory) {
  require_manifest(directory);
  const io::File regular(directory / manifest_file);
  const std::string source = regular.path().string();
  return parse_manifest(decode_text(read_file(regular.path(), max_manifest_bytes), source), source);
}

/// Returns the file's size.
std::uint64_t require_size(const std::filesystem::path& path, std::uint64_t needed) {
  const std::uint64_t size = io::File(path).size();
  if (size >= needed) return size;
  const bool look_alike = format_size(size) == format_size(needed);
  const auto describe = [&](std::uint64_t bytes) {
    return look_alike ? fmt::format("{} bytes", bytes) : format_size(bytes);
  };
  fail(ErrorCode::bad_file, "{} is {} but the manifest says {}; the copy is incomplete", path.string(), describe(size),
       describe(needed));
}

}  // namespace

Container::Container(std::filesystem::path directory)
    : directory_(std::move(directory)), manifest_(read_manifest(directory_)) {
  require_size(trunk_path(), manifest_.trunk_bytes());
  for (const Bank& bank : manifest_.banks) require_size(bank_path(bank), bank.bytes());
  if (const std::uint64_t needed = manifest_.codebooks_bytes(); needed > 0) {
    const auto path = directory_ / codebooks_file;
    if (require_size(path, needed) % codebook_bytes(manifest_.record.format) != 0) {
      fail(ErrorCode::bad_file, "{} does not hold a whole number of the manifest's codebooks", path.string());
    }
  }
  if (manifest_.is_sealed()) {
    check_sealed_file(directory_ / checksums_file, manifest_.sealed_files.at(std::string(checksums_file)));
  }
}

std::vector<float> Container::read_codebooks(const Bank& bank) const {
  return read_codebook_block(manifest_.record.format, bank, directory_ / codebooks_file);
}

void Container::load_block_checksums(const TrunkTensor& tensor, const io::File& trunk, bool read_all,
                                     std::span<std::uint32_t> checksums) const {
  if (manifest_.is_sealed() && !read_all) {
    return read_block_checksums(directory_ / checksums_file, manifest_, tensor, checksums);
  }
  checksum_blocks(trunk, tensor, checksums);
  if (tensor.code_crc.value_or(checksums.back()) != checksums.back()) refuse_tensor(trunk.name(), tensor);
}

void Container::check_tensor(const TrunkTensor& tensor, std::uint32_t code_crc, std::uint32_t scale_crc) const {
  if (tensor.code_crc.value_or(code_crc) != code_crc || tensor.scale_crc.value_or(scale_crc) != scale_crc) {
    refuse_tensor(trunk_path().string(), tensor);
  }
}

void refuse_tensor(std::string_view file, const TrunkTensor& tensor) {
  fail(ErrorCode::bad_file, "{}: tensor {} is damaged or another model's: its checksum does not match; {}", file,
       tensor.name, restore_advice);
}

}  // namespace waste::container
