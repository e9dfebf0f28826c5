#pragma once

#include <cstddef>

#include "model/scratch.hpp"

namespace waste::model {

class Compute;
class Scope;
struct BoundNorm;
struct Streams;
struct Sublayer;

/// A residual scheme, declared: how each row carries its values from sublayer to sublayer. A row of the `stream` is
/// width() floats, which begin with the embedding; the rest are undefined until the scheme writes them.
class Residual {
 public:
  virtual ~Residual() = default;

  /// Called for each sublayer in turn, with its layer's scope and its place in that layer; then declare_finish().
  virtual void declare_sublayer(const Scope& /*layer*/, std::size_t /*place*/) {}
  virtual void declare_finish(const Scope& /*model*/) {}
  virtual std::size_t width() const = 0;
  virtual std::size_t scratch_floats_per_row() const { return 0; }

  /// x is the sublayer's input, through its norm. For a sublayer with experts, a second call gives the same,
  /// and there may be several calls in a step, so its matrices must be Access::any_time. So must the head's.
  virtual void read(Compute& compute, Scratch scratch, const Sublayer& sublayer, const Streams& stream,
                    Rows x) const = 0;
  /// y is the sublayer's output.
  virtual void write(Compute& compute, const Sublayer& sublayer, ConstRows y, const Streams& stream) const = 0;
  /// Guesses what `later` will read, while `current` is running on x. Only prefetching depends on it.
  virtual void peek(Compute& compute, Scratch scratch, const Sublayer& current, ConstRows x, const Sublayer& later,
                    const Streams& stream, Rows guess) const = 0;
  /// x is the head's input, through `norm`.
  virtual void finish(Compute& compute, Scratch scratch, const BoundNorm& norm, const Streams& stream,
                      Rows x) const = 0;
};

}  // namespace waste::model
