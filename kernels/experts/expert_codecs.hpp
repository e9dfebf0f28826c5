#pragma once
// The codecs of each instruction set, among which make_expert_codec() chooses. The portable one takes every format
// and computes in f32. The others take plain numbers, in f32, and in 16 bits mxfp4, int4 in groups of a multiple of 32,
// and cells of 8 columns in blocks of 64 rows.

#include <memory>

#include "kernels/experts/expert_codec.hpp"

namespace waste::kernels {

/// A codec whose tables and packed inputs are both x itself.
class PlainInputCodec : public ExpertCodec {
 public:
  std::size_t table_bytes(std::size_t cols) const final { return packed_bytes(cols); }
  void build_table_share(const std::byte* /*books*/, std::span<const float> x, Share share,
                         std::byte* table) const final {
    if (share.index == 0) pack(x, table);
  }
  std::size_t packed_bytes(std::size_t cols) const final;
  void pack(std::span<const float> x, std::byte* packed) const final;
};

namespace portable {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}
namespace avx2 {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}
namespace avx512 {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}
namespace neon {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}

}  // namespace waste::kernels
