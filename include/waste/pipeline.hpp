#pragma once
// The expert pipeline alone, for a host that runs its own model and wants its routed experts streamed from disk.

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "waste/export.h"
#include "waste/pipeline_options.hpp"
#include "waste/stats.hpp"

namespace waste {

/// How one expert, down · φ(gate · x, up · x), lies in its record. docs/formats.md gives each encoding's bytes.
/// Arrays are in the order gate, up, down.
struct ExpertLayout {
  enum class Encoding { mxfp4, nibble, vq, bf16, f16, f32, fp8, int4 };
  Encoding encoding = Encoding::mxfp4;
  std::size_t stages = 0;      ///< vq: 3 for VQ3R; nibble: twice the bits per weight
  std::size_t entries = 256;   ///< vq: in each stage's codebook
  std::size_t index_bits = 8;  ///< vq: 8, or 6 for VQ4P

  std::size_t width = 0;         ///< of an input or output row
  std::size_t intermediate = 0;  ///< rows of gate and of up
  std::size_t record_bytes = 0;  ///< a multiple of 4,096 allows direct I/O
  std::array<std::size_t, 3> code_offsets{};
  std::array<std::size_t, 3> scale_offsets{};

  std::size_t group_rows = 128;          ///< fp8: the rows that share a scale, a divisor of 128
  std::size_t group_cols = 128;          ///< fp8 and int4: the columns that share a scale
  Encoding scale_type = Encoding::bf16;  ///< int4: bf16, f16 or f32. Those of fp8 are always f32
};

/// The experts of one MoE layer.
struct ExpertBank {
  std::size_t experts = 0;
  /// Its records, in order: the file, then any copies on other drives, each drive at the same index in every bank.
  /// A copy may be short, and an empty path stands for none.
  std::vector<std::filesystem::path> files;
  std::uint64_t stride_bytes = 0;               ///< from one record to the next; 0 means record_bytes
  std::array<std::vector<float>, 3> codebooks;  ///< each [stage][entry][8]; only for nibble and vq
  std::size_t layer = 0;                        ///< its place in the model, for the host's own use
};

struct ExpertSet {
  ExpertLayout layout;
  std::vector<ExpertBank> banks;  ///< in the order that they run
  std::size_t top_k = 0;

  /// φ is SiLU(g) · u unless gate_beta is set. Then it is SiTU, which bounds g by gate_beta and u by up_beta, if set.
  float gate_beta = 0;
  float up_beta = 0;

  /// The host's own reader, in place of the banks' files: fills `record`, or throws. Called on up to io_threads threads
  /// at once. A read that throws is tried twice more.
  std::function<void(std::size_t bank, std::size_t expert, std::span<std::byte> record)> read;
  /// Optional: throws if a record just read is not sound. It is read again, from each copy, before the call fails.
  /// Called on the compute threads, several at once.
  std::function<void(std::size_t bank, std::size_t expert, std::span<const std::byte> record)> check;
};

/// The routed experts of a container, ready to run, with a check of each record's checksum. With `verify`, the first
/// record of each bank is also checked at once. Throws if the experts have biases, or an activation other than SiLU or
/// SiTU, which only Engine computes.
WASTE_API ExpertSet container_experts(const std::filesystem::path& model, bool verify = false);

struct ExpertPipelineOptions {
  /// Ceiling on the pipeline's own memory. 0 takes half of what is available.
  std::uint64_t budget_bytes = 0;
  std::size_t prefill_tokens = 512;  ///< most tokens in a prefill step
  std::size_t decode_tokens = 1;     ///< most tokens in a decode step
  PipelineOptions pipeline;
};

/// The two round differently. Within one, a token's output depends on no other token and no option but `isa`.
enum class StepKind { decode, prefill };

/// One MoE layer: output[t] = Σ weights[t][k] · expert ids[t][k] (input[t]).
struct ExpertLayer {
  std::size_t bank = 0;
  std::span<const std::uint32_t> ids;  ///< [token][top_k], distinct within a token
  std::span<const float> weights;      ///< [token][top_k]
  std::span<const float> input;        ///< [token][width]
  std::span<float> output;             ///< [token][width]; may be the input

  /// Optional guesses at the next bank's ids, [token][any number], best first.
  std::span<const std::uint32_t> hints;
  /// Optional, in place of `hints`, and asked only when it could help: fills ids[token * count + rank] with guesses at
  /// a bank up to prefetch_distance ahead, best first.
  std::function<void(std::size_t bank, std::size_t count, std::span<std::uint32_t> ids)> predict;
  /// Optional work to do while the first reads are in flight, such as shared experts. It may still write `input`.
  std::function<void()> meanwhile;
  std::stop_token stop;
};

/// One caller at a time, except for stats(). Throws Error, or what a callback threw (its std::bad_alloc or
/// std::invalid_argument as an Error); either way it stays usable.
class WASTE_API ExpertPipeline {
 public:
  explicit ExpertPipeline(const ExpertSet& experts, const ExpertPipelineOptions& options = {});
  ExpertPipeline(ExpertPipeline&&) noexcept;
  ExpertPipeline& operator=(ExpertPipeline&&) noexcept;
  ~ExpertPipeline();

  /// Call before a step's first layer of any kind, so that a large prefill can start reading at once.
  void begin_step(std::size_t tokens, StepKind kind);
  /// Banks come in ascending order within a step. `predict` and `meanwhile` run on the calling thread.
  void forward(const ExpertLayer& layer);

  PipelineStats stats() const;

 private:
  struct WASTE_LOCAL Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waste
