#pragma once
// The codecs of experts that are kept as published, on any tuned instruction set. Needs kernels/tuned_codec.hpp.

#include "kernels/experts/expert_four_bits.hpp"
#include "kernels/experts/expert_numbers.hpp"

namespace waste::kernels::generic {

template <class Ints>
std::unique_ptr<ExpertCodec> make_published_codec(const ExpertFormat& format) {
  if (format.encoding == ExpertEncoding::mxfp4) return make_four_bit_codec<Ints, ExpertEncoding::mxfp4>(format);
  if (format.encoding == ExpertEncoding::int4) return make_four_bit_codec<Ints, ExpertEncoding::int4>(format);
  return std::make_unique<NumberCodec<typename Ints::Floats>>(format);
}

}  // namespace waste::kernels::generic
