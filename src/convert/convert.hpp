#pragma once
// Checkpoint to container. docs/converting.md describes the guarantees.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/source.hpp"
#include "convert/encoder/expert_encoder.hpp"
#include "kernels/experts/expert_format.hpp"
#include "support/sizes.hpp"
#include "waste/tokenizer.hpp"

namespace waste::convert {

// What one step may take of the converter's 4 GiB; the rest is for the tensor index and for calibration.
inline constexpr std::uint64_t fetch_limit_bytes = 640 * mib;
inline constexpr std::uint64_t encode_limit_bytes = 768 * mib;

enum class Phase {
  trunk,
  experts,
  earlier_work,  ///< reading back what is resumed
  reading_back,  ///< the whole container, before it is published
};

/// Bytes done, out of a phase's total. A phase's first report gives what was done before it began.
using PhaseProgress = std::function<void(Phase, std::uint64_t done, std::uint64_t total)>;
using checkpoint::Notes;

/// What the model is run on as it is converted, to learn which errors its products can bear.
struct Calibration {
  enum class Source { built_in, none, text, tokens };

  Source source = Source::built_in;
  std::string text;
  std::vector<std::vector<Token>> tokens;  ///< sequences of ids of the model, none empty
};

struct Options {
  std::string source;  ///< as for checkpoint::open_source()
  std::filesystem::path output;

  /// Where either width is not given, it is that of model::default_widths(), and the experts are nibble.
  std::optional<kernels::ExpertFormat> format;
  std::optional<std::size_t> trunk_bits;  ///< 3, 4 or 8, or 16 to keep each matrix in the checkpoint's own type
  bool as_published = false;              ///< in place of `format`, keep the experts in the checkpoint's own
  encoder::Recipe recipe = encoder::Recipe::beam;
  /// Neither applies to the greedy recipe, nor rotation to vq experts and their trunk.
  Calibration calibration;
  bool rotation = true;
  bool without_tokenizer = false;

  bool force = false;       ///< replace a finished container, or an unfinished one that cannot be resumed
  bool reclaim = false;     ///< delete each shard of a directory once everything made from it reads back
  std::size_t threads = 0;  ///< 0: every core

  /// About how many weights are read, encoded and written at a time. The container does not depend on it.
  std::size_t step_weights = std::size_t{16} << 20;
  /// An expert that would take more memory than this to encode at once is taken in bands. The bytes are the same.
  std::uint64_t expert_memory_bytes = encode_limit_bytes;
  /// The most work that a crash can lose, beyond the steps in flight.
  std::chrono::milliseconds commit_interval{5000};

  PhaseProgress on_progress;  ///< called on the calling thread
  Notes on_note;
  std::stop_token stop;
};

/// The container that is made.
struct Product {
  std::string architecture;
  std::string format;  ///< as container::format_label()
  std::size_t expert_bits = 0;
  std::size_t trunk_bits = 0;
  bool rotated = false;
  std::size_t calibration_tokens = 0;
  std::string cost;  ///< as describe_width_cost(); empty unless it is rotated and calibrated, as that assumes
  std::uint64_t container_bytes = 0;
  std::string source;  ///< as in container::Provenance
  std::string commit;
};

struct Report {
  Product product;
  std::uint64_t reclaimed_bytes = 0;
  double expert_error = 0;  ///< ‖W − Ŵ‖ / ‖W‖ over all experts, those of earlier runs included
  double trunk_error = 0;
  double weights_per_s = 0;  ///< of this run's experts, with reading, codebook fitting and writing
  double seconds = 0;
  bool resumed = false;
  /// Reclaimed shards from which an earlier release made work that had no checksum, and so could not be checked.
  std::vector<std::string> unchecked;
};

/// Converts, or continues an unfinished conversion. Whatever it throws, calling it again loses nothing.
Report convert(const Options& options);

struct Forecast {
  Product product;
  std::uint64_t read_bytes = 0;    ///< still to be read or downloaded
  std::uint64_t needed_bytes = 0;  ///< the most that free space will fall by
  std::uint64_t free_bytes = 0;
  double seconds = 0;                ///< from a trial on a few of the model's weights
  std::vector<std::string> reclaim;  ///< the shards that would be deleted, in order
  std::uint64_t reclaim_bytes = 0;
  bool resumes = false;
};

/// Changes nothing. Throws whatever convert() would before it began, except for a lack of space.
Forecast forecast(const Options& options);

}  // namespace waste::convert
