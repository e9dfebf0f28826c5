#pragma once
// The expert codecs of an instruction set whose shuffles look up 16 bytes. Needs kernels/tuned_codec.hpp.

#include "kernels/experts/expert_entries.hpp"
#include "kernels/experts/expert_tables.hpp"
#include "kernels/experts/published_codec.hpp"

namespace waste::kernels::generic {

template <class Ints, std::size_t least_planes>
std::unique_ptr<ExpertCodec> make_nibble_codec(const ExpertFormat& format) {
  return make_tuned_codec<NibbleMatvec<Ints>, EntryDecoder<Ints, NibbleCells<Ints, least_planes>>>(format,
                                                                                                   multiply_tile<Ints>);
}

template <class Ints>
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format) {
  if (!format.has_codebooks()) return make_published_codec<Ints>(format);
  if (format.encoding == ExpertEncoding::nibble) {
    return format.stages == 4 ? make_nibble_codec<Ints, 2>(format) : make_nibble_codec<Ints, 3>(format);
  }
  if (format.index_bits == 6) return make_entry_codec<Ints, SixBitCells<Ints>>(format);
  if (format.stages == 2) return make_entry_codec<Ints, ByteCells<Ints, 2>>(format);
  if (format.stages == 3) return make_entry_codec<Ints, ByteCells<Ints, 3>>(format);
  return make_entry_codec<Ints, ByteCells<Ints, 0>>(format);
}

}  // namespace waste::kernels::generic
