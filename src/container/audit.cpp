#include "container/audit.hpp"

#include "container/checksums.hpp"
#include "container/codebooks.hpp"
#include "container/sealed_files.hpp"
#include "io/file.hpp"
#include "kernels/numbers/finite.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::container {
namespace {

class Auditor {
 public:
  Auditor(const Container& container, const AuditOptions& options)
      : container_(container), manifest_(container.manifest()), options_(options) {
    for (const TrunkTensor& tensor : manifest_.trunk) total_bytes_ += tensor.code_bytes() + tensor.scale_bytes();
    for (const Bank& bank : manifest_.banks) total_bytes_ += bank.experts * manifest_.record.stride;
  }

  AuditReport run() {
    for (const auto& file : manifest_.sealed_files) {
      attempt(0, [&] { check_sealed_file(container_.directory() / file.first, file.second); });
    }
    attempt(0, [&] { refuse_unsealed_files(container_.directory(), manifest_); });
    if (manifest_.is_sealed()) listed_ = read_record_checksums(container_.directory() / checksums_file, manifest_);
    attempt(0, [&] { check_trunk(); });
    for (const Bank& bank : manifest_.banks) {
      if (codebook_block_bytes(manifest_.record.format) > 0) check_codebooks(bank);
      attempt(0, [&] { check_bank(bank); });
      first_record_ += bank.experts;
    }
    return report_;
  }

 private:
  /// Runs the check of one part, of `bytes` bytes, and counts what it throws as damage.
  void attempt(std::uint64_t bytes, const std::function<void()>& check) {
    if (options_.stop.stop_requested()) fail(ErrorCode::cancelled, "stopped before the whole container was checked");
    try {
      check();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      ++report_.damaged;
      if (options_.on_damage) options_.on_damage(error.what());
    }
    done_bytes_ += bytes;
    if (options_.on_progress) options_.on_progress(done_bytes_, total_bytes_);
  }

  void check_trunk() {
    const io::File file(container_.trunk_path());
    for (const TrunkTensor& tensor : manifest_.trunk) {
      ++report_.tensors;
      if (!tensor.code_crc) ++report_.without_checksum;
      attempt(tensor.code_bytes() + tensor.scale_bytes(), [&] { check_tensor(file, tensor); });
    }
  }

  void check_tensor(const io::File& file, const TrunkTensor& tensor) const {
    std::uint32_t code_crc = 0;
    std::uint32_t scale_crc = 0;
    bool finite = true;
    file.scan(tensor.code_offset, tensor.code_bytes(), options_.stop, [&](std::span<const std::byte> block) {
      code_crc = crc32(block, code_crc);
      finite = finite && (tensor.row.is_quantised() || kernels::all_finite(tensor.row.number_type(), block));
    });
    file.scan(tensor.scale_offset, tensor.scale_bytes(), options_.stop, [&](std::span<const std::byte> block) {
      scale_crc = crc32(block, scale_crc);
      finite = finite && kernels::all_finite(tensor.row.scale_type(), block);
    });
    container_.check_tensor(tensor, code_crc, scale_crc);
    if (!finite) {
      fail(ErrorCode::bad_file, "{}: tensor {} is damaged: it holds a value that is not a finite number",
           file.path().string(), tensor.name);
    }
  }

  void check_codebooks(const Bank& bank) {
    ++report_.codebook_blocks;
    if (!bank.codebooks_crc) ++report_.without_checksum;
    attempt(0, [&] { container_.read_codebooks(bank); });
  }

  void check_bank(const Bank& bank) {
    const io::File file(container_.bank_path(bank));
    record_.resize(manifest_.record.stride);
    for (std::size_t expert = 0; expert < bank.experts; ++expert) {
      ++report_.records;
      attempt(record_.size(), [&] {
        read_record(file, bank, expert);
        std::string_view fault = record_fault(manifest_.record, bank, expert, record_);
        if (fault.empty() && manifest_.is_sealed() &&
            claimed_checksum(manifest_.record, record_) != listed_[first_record_ + expert]) {
          fault = foreign_record;
        }
        if (!fault.empty()) refuse_record(file.path().string(), bank, expert, fault);
      });
    }
  }

  void read_record(const io::File& file, const Bank& bank, std::size_t expert) {
    try {
      file.read(expert * bank.stride, record_);
    } catch (const Error& error) {
      fail(error.code(), "{} (layer {}, expert {})", error.what(), bank.layer, expert);
    }
  }

  const Container& container_;
  const Manifest& manifest_;
  const AuditOptions& options_;
  AuditReport report_;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
  std::vector<std::uint32_t> listed_;  ///< the checksums of all records
  std::size_t first_record_ = 0;       ///< of the bank under way
  std::vector<std::byte> record_;
};

}  // namespace

AuditReport audit(const Container& container, const AuditOptions& options) { return Auditor(container, options).run(); }

}  // namespace waste::container
