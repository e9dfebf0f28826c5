#pragma once
// A conversion as a fixed list of steps, each small enough to hold in memory.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "checkpoint/fetched_blocks.hpp"
#include "container/manifest.hpp"
#include "convert/convert.hpp"
#include "model/inventory.hpp"
#include "model/spec.hpp"

namespace waste::convert {

/// Borrows from the Checkpoint and the Manifest.
struct Step {
  enum class Kind {
    trunk,      ///< blocks[i] is a band of the rows of tensors[i]
    codebooks,  ///< the blocks are sample rows: gate, up and down in turn
    experts,    ///< the blocks are gate, up and down of consecutive experts
    band,       ///< the block is a band of one matrix of an expert that is too large for one step
    header,     ///< ends such an expert: no blocks, and its checksum is of the bands as they were written
  };

  Kind kind = Kind::trunk;
  std::vector<checkpoint::Block> blocks;
  std::vector<const container::TrunkTensor*> tensors;
  const container::Bank* bank = nullptr;
  std::size_t first_expert = 0;
  std::size_t matrix = 0;     ///< of a band: gate, up or down
  std::size_t first_row = 0;  ///< of a band, in its matrix

  /// Whether it depends on all that earlier steps wrote. Such a trunk step has one tensor.
  bool is_calibrated = false;

  Phase phase() const { return kind == Kind::trunk && !is_calibrated ? Phase::trunk : Phase::experts; }
  bool encodes_experts() const { return kind == Kind::experts || kind == Kind::band; }
  std::uint64_t weights() const;
  std::uint64_t source_bytes() const { return checkpoint::FetchedBlocks::size_of(blocks); }
};

/// The trunk in file order, then for each layer its codebooks and its experts. With no `sample_weights` there are no
/// codebook steps. Throws if the checkpoint lacks what the manifest needs. For a `calibrated` model, each layer's
/// coarse matrices come with its experts instead, in the order that a token meets them.
std::vector<Step> plan_steps(const checkpoint::Checkpoint& checkpoint, const container::Manifest& manifest,
                             const model::Inventory& inventory, std::size_t step_weights, std::size_t sample_weights,
                             std::uint64_t expert_memory_bytes = encode_limit_bytes,
                             const model::ModelSpec* calibrated = nullptr);

/// Whether the step's blocks can be fetched at once, and encoded in `encode_bytes`.
bool fits_in_memory(const Step& step, const container::Manifest& manifest, std::uint64_t encode_bytes);

/// A range of one of the container's files.
struct Placement {
  std::string_view file;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

/// Where a step's output goes, piece by piece: for each band, of the trunk or an expert, its codes and then its scales.
std::vector<Placement> place(const Step& step, const container::Manifest& manifest);
std::uint64_t output_bytes(const Step& step, const container::Manifest& manifest);
/// Consecutive spans of `buffer`, one the size of each placement.
std::vector<std::span<std::byte>> cut_into_pieces(std::span<std::byte> buffer, std::span<const Placement> placements);

/// Counts source bytes through the phases for a PhaseProgress, which may be empty.
class ProgressCounter {
 public:
  ProgressCounter(std::span<const Step> steps, std::size_t steps_done, PhaseProgress report);

  /// Reports the phase that `step` belongs to.
  void report(const Step& step) const;
  void finish(const Step& step);

 private:
  struct Count {
    std::uint64_t done = 0;
    std::uint64_t total = 0;
  };

  std::array<Count, 2> phases_;
  PhaseProgress report_;
};

}  // namespace waste::convert
