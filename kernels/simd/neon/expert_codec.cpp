#include "kernels/experts/expert_codecs.hpp"
#include "kernels/simd/neon/extensions.hpp"
#include "kernels/simd/neon/nibble_matvec.hpp"

// The generic kernels come last.
#include "kernels/experts/expert_entries.hpp"
#include "kernels/experts/published_codec.hpp"

namespace waste::kernels::neon {
namespace {

/// Splitting a tile into bytes pays from four tokens on.
void multiply_tile_with_i8mm(const WeightTile& tile, const TileInputs& inputs, float* totals) {
  const bool pays = inputs.packed.size() >= 4 && tile.cols == chunk_cols && !tile.has_scales;
  (pays ? i8mm_multiply_tile : generic::multiply_tile<Ints>)(tile, inputs, totals);
}

template <class Cells, class MatvecKind = generic::EntryMatvec<Ints, Cells>>
std::unique_ptr<ExpertCodec> assemble(const ExpertFormat& format) {
  return make_tuned_codec<MatvecKind, generic::EntryDecoder<Ints, Cells>>(
      format, has_fast_i8mm() ? multiply_tile_with_i8mm : generic::multiply_tile<Ints>);
}

std::unique_ptr<ExpertCodec> make_published_codec(const ExpertFormat& format) {
  if (format.holds_numbers() || !has_neon_dot_product()) return generic::make_published_codec<Ints>(format);
  return has_fast_i8mm() ? make_i8mm_codec(format) : make_dot_product_codec(format);
}

}  // namespace

std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format) {
  if (!format.has_codebooks()) return make_published_codec(format);
  if (format.encoding == ExpertEncoding::nibble) {
    if (format.stages == 4) return assemble<generic::NibbleCells<Ints, 2>, NibbleMatvec>(format);
    return assemble<generic::NibbleCells<Ints, 3>, NibbleMatvec>(format);
  }
  if (format.index_bits == 6) return assemble<generic::SixBitCells<Ints>>(format);
  if (format.stages == 2) return assemble<generic::ByteCells<Ints, 2>>(format);
  if (format.stages == 3) return assemble<generic::ByteCells<Ints, 3>>(format);
  return assemble<generic::ByteCells<Ints, 0>>(format);
}

}  // namespace waste::kernels::neon
