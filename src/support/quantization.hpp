#pragma once

#include <cstddef>

namespace waste {

/// What a config says of its checkpoint's quantised tensors. Each tensor's own type says whether it is one of them.
struct Quantization {
  enum class Method { none, fp8, int4, mxfp4 };

  Method method = Method::none;
  /// fp8 and int4: the rows and columns that share a scale. 0 stands for all. Shapes cannot tell them, since the last
  /// groups may be partial.
  std::size_t group_rows = 0;
  std::size_t group_cols = 0;

  bool operator==(const Quantization&) const = default;
};

}  // namespace waste
