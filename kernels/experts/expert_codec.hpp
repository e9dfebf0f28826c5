#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "kernels/experts/expert_format.hpp"
#include "kernels/isa.hpp"
#include "kernels/rows.hpp"

namespace waste::kernels {

/// Rows first..first+count−1 of a matrix. `first` is a multiple of ExpertCodec::row_tile.
struct RowRange {
  std::size_t first = 0;
  std::size_t count = 0;
};

/// One of `count` parts of a job, which may run at once.
struct Share {
  std::size_t index = 0;
  std::size_t count = 1;

  /// Where its part of `items` starts and ends.
  std::size_t first(std::size_t items) const { return index * items / count; }
  std::size_t end(std::size_t items) const { return (index + 1) * items / count; }
};

/// Products with matrices of one expert format on one instruction set. Immutable and thread-safe.
/// `books`, `table`, `packed` and `scratch` are opaque and 64-byte aligned, and their sizes are multiples of 64.
class ExpertCodec {
 public:
  static constexpr std::size_t row_tile = 64;
  /// Size of the `scratch` of one thread.
  static constexpr std::size_t scratch_bytes = std::size_t{1} << 20;

  virtual ~ExpertCodec() = default;

  /// One matrix kind's codebooks in the form that the other calls read.
  virtual std::size_t books_bytes() const = 0;
  virtual void prepare_books(std::span<const float> codebooks, std::byte* books) const = 0;

  /// The decode stage for one token: whatever matvec() needs of x. Every expert with these books shares it.
  virtual std::size_t table_bytes(std::size_t cols) const = 0;
  /// The table is whole, and the same however it was divided, once every share has been built.
  virtual void build_table_share(const std::byte* books, std::span<const float> x, Share share,
                                 std::byte* table) const = 0;
  void build_table(const std::byte* books, std::span<const float> x, std::byte* table) const {
    build_table_share(books, x, {}, table);
  }
  /// y[t][i] = w[range.first + i] · x[t], in one pass over the weights. Each token gets the bits that it gets alone.
  virtual void matvec(const ExpertMatrix& w, RowRange range, const std::byte* books,
                      std::span<const std::byte* const> tables, Rows y, std::byte* scratch) const = 0;

  /// One token's input in the form that matmul() reads; it does not depend on the books.
  virtual std::size_t packed_bytes(std::size_t cols) const = 0;
  virtual void pack(std::span<const float> x, std::byte* packed) const = 0;
  /// y[t][i] = w[range.first + i] · x[t], decoding each tile of weights once for all the tokens.
  virtual void matmul(const ExpertMatrix& w, RowRange range, const std::byte* books,
                      std::span<const std::byte* const> packed, Rows y, std::byte* scratch) const = 0;
};

/// `isa` must be supported.
std::unique_ptr<ExpertCodec> make_expert_codec(const ExpertFormat& format, Isa isa);

}  // namespace waste::kernels
