#pragma once
// How a model's experts are described to the pipeline.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "io/file.hpp"
#include "kernels/experts/expert_format.hpp"

namespace waste::pipeline {

/// Indexes whatever an expert has one of for each matrix.
enum Matrix : std::size_t { gate_matrix, up_matrix, down_matrix };

/// All that sizes the pipeline. An expert computes down · φ(gate · x, up · x). With no banks the rest is ignored, and
/// the pipeline serves only a TrunkStream.
struct Shape {
  kernels::ExpertFormat format;
  std::size_t width = 0;         ///< of an input or output row
  std::size_t intermediate = 0;  ///< rows of gate and of up
  std::size_t top_k = 0;
  std::vector<std::size_t> bank_experts;  ///< the experts in each bank; banks are MoE layers, in the order they run

  std::size_t record_bytes = 0;  ///< a multiple of io::block_bytes for direct I/O
  std::array<std::size_t, 3> code_offsets{};
  std::array<std::size_t, 3> scale_offsets{};

  std::size_t rows(Matrix matrix) const { return matrix == down_matrix ? width : intermediate; }
  std::size_t cols(Matrix matrix) const { return matrix == down_matrix ? intermediate : width; }
  std::size_t total_experts() const { return std::reduce(bank_experts.begin(), bank_experts.end()); }
  std::size_t largest_bank() const { return bank_experts.empty() ? 0 : std::ranges::max(bank_experts); }
};

/// One file on each drive: the original, then the mirrors. Null where a drive lacks it. A short copy serves what it
/// has.
using Copies = std::vector<std::shared_ptr<const io::Source>>;

struct Bank {
  Copies copies;
  /// Each of format.codebook_values() values. Read only while the pipeline is constructed.
  std::array<std::span<const float>, 3> codebooks;
  std::uint64_t stride_bytes = 0;  ///< from one record to the next; 0 means Shape::record_bytes
};

struct ExpertId {
  std::uint32_t bank = 0;
  std::uint32_t expert = 0;

  bool operator==(const ExpertId&) const = default;
};

/// Throws if a record just read from `source` is not sound. Called on compute threads, several at once.
using RecordCheck = std::function<void(ExpertId id, std::span<const std::byte> record, const io::Source& source)>;

struct Experts {
  Shape shape;
  std::vector<Bank> banks;
  RecordCheck check;  ///< optional
};

struct CachedExpert {
  ExpertId id;
  std::uint32_t hits = 0;  ///< tokens that chose it
};

}  // namespace waste::pipeline
