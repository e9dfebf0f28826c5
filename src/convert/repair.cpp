#include "convert/repair.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "container/codebooks.hpp"
#include "convert/read_back.hpp"
#include "io/file.hpp"
#include "kernels/numbers/finite.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

bool is_all_zero(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
}

/// Whether the encoder could have written these rows. A lost write leaves zeros, and a row with a scale has a code.
bool could_be_rows(const kernels::RowFormat& row, std::span<const std::byte> codes, std::span<const std::byte> scales) {
  if (!row.is_quantised()) return kernels::all_finite(row.number_type(), codes);
  for (std::size_t index = 0; index < codes.size() / row.code_bytes(); ++index) {
    const bool is_scaled = !is_all_zero(scales.subspan(index * row.scale_bytes(), row.scale_bytes()));
    const bool is_coded = !is_all_zero(codes.subspan(index * row.code_bytes(), row.code_bytes()));
    if (is_scaled ? !is_coded : is_coded && row.format == kernels::TrunkFormat::q8g) return false;
  }
  return kernels::all_finite(row.scale_type(), scales);
}

class Repairer {
 public:
  explicit Repairer(Job& job) : job_(job), read_back_(job), fetched_(job.checkpoint) {}

  /// The checksum of the step's sound output.
  std::uint32_t repair(const Step& step, std::optional<std::uint32_t> listed, bool unchecked) {
    const auto stored = read_back_.read(step);
    const std::optional<std::uint32_t> found = stored ? std::optional(crc32(*stored)) : std::nullopt;
    // A header may have been made from a band that was damaged at the time.
    const bool outdated = step.kind == Step::Kind::header || (step.bank != nullptr && step.bank == refitted_);
    if (stored && found && !outdated && listed.value_or(*found) == *found) {
      if (!unchecked && (listed || records_are_sound(step, *stored))) {
        if (step.kind == Step::Kind::experts && in_doubt_ != nullptr && in_doubt_->bank == step.bank) {
          test_codebooks(step, *found);
        }
        return *found;
      }
      if (unchecked && job_.reclaimed_source(step) != nullptr) return check_in_part(step);
    }

    require_source(step, step);
    const auto bytes = make(step);
    const std::uint32_t made = crc32(bytes);
    // Records mean nothing with other codebooks than their own, and another processor may fit others.
    if (step.kind == Step::Kind::codebooks && made != (listed ? listed : found)) {
      for (const Step& other : job_.steps) {
        if (other.bank == step.bank) require_source(other, step);
      }
      refitted_ = step.bank;
    }
    if (made != found) write(step, bytes);
    return made;
  }

 private:
  /// Until the next call.
  std::span<const std::byte> make(const Step& step) {
    if (step.encodes_experts()) job_.restore_codebooks(*step.bank);
    fetched_.fetch(step.blocks);
    job_.encoder.encode(step, fetched_, job_.destination(), buffer_);
    return std::span(buffer_).first(output_bytes(step, job_.manifest));
  }

  /// For a step that has lost some of its source: makes again the tensors that have not, and sees that the rest is
  /// such as the encoder could have written. Returns the checksum.
  std::uint32_t check_in_part(const Step& step) {
    if (step.kind == Step::Kind::codebooks) in_doubt_ = &step;
    for (std::size_t i = 0; i < step.tensors.size(); ++i) {
      const Step band{.blocks = {step.blocks[i]}, .tensors = {step.tensors[i]}};
      if (job_.reclaimed_source(band) != nullptr) continue;
      const auto bytes = make(band);
      const auto stored = read_back_.read(band);
      if (!stored || !std::ranges::equal(*stored, bytes)) write(band, bytes);
    }
    const auto stored = read_back_.read(step);
    if (stored && is_plausible(step, *stored)) return crc32(*stored);
    refuse(step, *job_.reclaimed_source(step));
  }

  /// Sound records that their source no longer encodes to were made with other codebooks than those now stored.
  void test_codebooks(const Step& experts, std::uint32_t stored) {
    if (job_.reclaimed_source(experts) == nullptr && crc32(make(experts)) != stored) {
      require_source(*in_doubt_, *in_doubt_);
    }
  }

  bool is_plausible(const Step& step, std::span<const std::byte> stored) const {
    if (step.kind == Step::Kind::codebooks) {
      try {
        container::decode_codebooks(job_.manifest.record.format, *step.bank, stored, {});
      } catch (const Error&) {
        return false;
      }
    }
    for (std::size_t i = 0; step.kind == Step::Kind::trunk && i < step.tensors.size(); ++i) {
      const kernels::RowFormat& row = step.tensors[i]->row;
      const auto codes = stored.first(step.blocks[i].rows * row.code_bytes());
      const auto scales = stored.subspan(codes.size(), step.blocks[i].rows * row.scale_bytes());
      if (!could_be_rows(row, codes, scales)) return false;
      stored = stored.subspan(codes.size() + scales.size());
    }
    return true;
  }

  bool records_are_sound(const Step& step, std::span<const std::byte> stored) const {
    const container::RecordLayout& layout = job_.manifest.record;
    for (std::size_t i = 0; i < stored.size() / layout.stride; ++i) {
      const auto record = stored.subspan(i * layout.stride, layout.stride);
      if (!container::record_fault(layout, *step.bank, step.first_expert + i, record).empty()) return false;
    }
    return true;
  }

  void require_source(const Step& needed, const Step& damaged) const {
    if (const std::string* shard = job_.reclaimed_source(needed)) refuse(damaged, *shard);
  }

  [[noreturn]] void refuse(const Step& damaged, const std::string& shard) const {
    fail(ErrorCode::bad_file,
         "{} is damaged, and --reclaim has deleted {}, which it was made from; put that back and run the same command. "
         "Nothing more was deleted",
         (job_.destination() / place(damaged, job_.manifest)[0].file).string(), job_.source.get().name_of(shard));
  }

  void write(const Step& step, std::span<const std::byte> bytes) {
    const std::vector<Placement> placements = place(step, job_.manifest);
    const io::File file(job_.destination() / placements[0].file, io::File::Access::update);
    if (noted_.insert(placements[0].file).second) {
      job_.options.on_note(fmt::format("{} is damaged; making that part again", file.path().string()));
    }
    for (const Placement& piece : placements) {
      file.write(piece.offset, bytes.first(piece.bytes));
      bytes = bytes.subspan(piece.bytes);
    }
    file.sync();
  }

  Job& job_;
  ReadBack read_back_;
  checkpoint::FetchedBlocks fetched_;
  std::vector<std::byte> buffer_;
  const container::Bank* refitted_ = nullptr;
  const Step* in_doubt_ = nullptr;  ///< the last codebooks that could not be made again
  std::set<std::string_view> noted_;
};

}  // namespace

void repair_finished_steps(Job& job) {
  Journal& journal = job.journal;
  const bool listed = journal.output_crcs.size() == journal.steps_done;
  journal.output_crcs.resize(journal.steps_done);
  Repairer repairer(job);
  std::uint64_t total_bytes = 0;
  for (const Step& step : std::span(job.steps).first(journal.steps_done))
    total_bytes += output_bytes(step, job.manifest);
  std::uint64_t done_bytes = 0;
  for (std::size_t index = 0; index < journal.steps_done; ++index) {
    std::uint32_t& crc = journal.output_crcs[index];
    crc = repairer.repair(job.steps[index], listed ? std::optional(crc) : std::nullopt,
                          journal.unchecked.contains(index));
    if (job.reclaimed_source(job.steps[index]) == nullptr) journal.unchecked.erase(index);
    done_bytes += output_bytes(job.steps[index], job.manifest);
    job.options.on_progress(Phase::earlier_work, done_bytes, total_bytes);
  }
}

}  // namespace waste::convert
