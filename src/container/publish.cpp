#include "container/publish.hpp"

#include <algorithm>

#include "container/checksums.hpp"
#include "container/codebooks.hpp"
#include "container/sealed_files.hpp"
#include "io/atomic_file.hpp"
#include "io/file.hpp"
#include "io/memory.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::container {
namespace {

class Sealer {
 public:
  Sealer(const std::filesystem::path& directory, Manifest& manifest, const std::stop_token& stop,
         const Progress& on_progress)
      : directory_(directory), manifest_(manifest), stop_(stop), on_progress_(on_progress) {}

  void seal(const TrunkChecksums& read_back) {
    pad_trunk();
    for (const Bank& bank : manifest_.banks) make_durable(bank.file, bank.bytes());
    make_durable(trunk_file, manifest_.trunk_bytes());
    if (manifest_.codebooks_bytes() > 0) make_durable(codebooks_file, manifest_.codebooks_bytes());

    for (const Bank& bank : manifest_.banks) read_back_records(bank);
    read_back_trunk(read_back);
    if (manifest_.codebooks_bytes() > 0) read_back_codebooks();
    io::write_file_atomically(directory_ / checksums_file, format_checksums(checksums_));
    manifest_.sealed_files = checksum_small_files(directory_);
    if (on_progress_) on_progress_(total_bytes_, total_bytes_);
  }

 private:
  /// WASTE refuses a tensor with more elements than the file has bytes.
  void pad_trunk() const {
    const io::File file(directory_ / trunk_file, io::File::Access::update);
    if (manifest_.version != FormatVersion::v0 || file.size() < manifest_.trunk_bytes()) return;
    for (const TrunkTensor& tensor : manifest_.trunk) {
      if (file.size() < tensor.elements()) file.resize(tensor.elements());
    }
  }

  void make_durable(std::string_view name, std::uint64_t bytes) const {
    const io::File file(directory_ / name);
    if (file.size() < bytes) {
      fail(ErrorCode::bad_file, "{} is unfinished: it has {} of its {} bytes", file.path().string(), file.size(),
           bytes);
    }
    file.sync();
  }

  /// Past the page cache, which would hide what the drive made of a write.
  io::File open(std::string_view name) const { return io::File(directory_ / name, io::File::Access::direct); }

  void read_back_records(const Bank& bank) {
    const io::File file = open(bank.file);
    const io::Memory buffer(manifest_.record.stride);
    const std::span<std::byte> record = buffer.bytes().first(manifest_.record.stride);
    for (std::size_t expert = 0; expert < bank.experts; ++expert) {
      file.read(expert * bank.stride, record);
      const std::string_view fault = record_fault(manifest_.record, bank, expert, record);
      if (!fault.empty()) refuse_record(file.name(), bank, expert, fault);
      checksums_.push_back(claimed_checksum(manifest_.record, record));
      advance(record.size());
    }
  }

  TensorChecksums read_back_tensor(const io::File& file, const TrunkTensor& tensor) {
    TensorChecksums found{std::vector<std::uint32_t>(block_count(tensor))};
    checksum_blocks(file, tensor, found.blocks, [&](std::uint64_t bytes) { advance(bytes); });
    found.scales = checksum(file, tensor.scale_offset, tensor.scale_bytes());
    return found;
  }

  void read_back_trunk(const TrunkChecksums& read_back) {
    const io::File file = open(trunk_file);
    for (TrunkTensor& tensor : manifest_.trunk) {
      const auto known = read_back.find(tensor.name);
      const TensorChecksums found = known != read_back.end() ? known->second : read_back_tensor(file, tensor);
      checksums_.insert(checksums_.end(), found.blocks.begin(), found.blocks.end());
      settle(tensor.code_crc, checksums_.back(), file, "tensor " + tensor.name);
      if (tensor.scale_bytes() > 0) settle(tensor.scale_crc, found.scales, file, "tensor " + tensor.name);
      if (!tensor.has_scale_blocks) continue;
      const TrunkTensor scales = scales_of(tensor);
      checksums_.resize(checksums_.size() + block_count(scales));
      checksum_blocks(file, scales, std::span(checksums_).last(block_count(scales)),
                      [&](std::uint64_t) { advance(0); });
      settle(tensor.scale_crc, checksums_.back(), file, "tensor " + tensor.name);
    }
  }

  void read_back_codebooks() {
    const io::File file = open(codebooks_file);
    const kernels::ExpertFormat& format = manifest_.record.format;
    for (Bank& bank : manifest_.banks) {
      settle(bank.codebooks_crc, checksum(file, codebook_block_offset(format, bank), codebook_block_bytes(format)),
             file, fmt::format("a codebook of layer {}", bank.layer));
    }
  }

  std::uint32_t checksum(const io::File& file, std::uint64_t offset, std::uint64_t count) {
    std::uint32_t crc = 0;
    file.scan(offset, count, stop_, [&](std::span<const std::byte> piece) {
      crc = crc32(piece, crc);
      advance(piece.size());
    });
    return crc;
  }

  static void settle(std::optional<std::uint32_t>& listed, std::uint32_t found, const io::File& file,
                     const std::string& part) {
    if (listed.value_or(found) != found) {
      fail(ErrorCode::bad_file, "{}: {} is damaged: it does not read back as it was written", file.name(), part);
    }
    listed = found;
  }

  void advance(std::uint64_t bytes) {
    if (stop_.stop_requested()) fail(ErrorCode::cancelled, "stopped while reading {} back", directory_.string());
    done_bytes_ += bytes;
    if (on_progress_) on_progress_(std::min(done_bytes_, total_bytes_), total_bytes_);
  }

  const std::filesystem::path& directory_;
  Manifest& manifest_;
  const std::stop_token& stop_;
  const Progress& on_progress_;
  std::uint64_t total_bytes_ = manifest_.total_bytes();
  std::uint64_t done_bytes_ = 0;
  std::vector<std::uint32_t> checksums_;
};

}  // namespace

void publish(const std::filesystem::path& directory, Manifest manifest, const std::stop_token& stop,
             const Progress& on_progress, const TrunkChecksums& read_back) {
  Sealer(directory, manifest, stop, on_progress).seal(read_back);
  const std::filesystem::path path = directory / manifest_file;
  const std::string text = format_manifest(manifest);
  parse_manifest(text, path.string());  // never publish what no reader would take
  io::write_file_atomically(path, text);
}

}  // namespace waste::container
