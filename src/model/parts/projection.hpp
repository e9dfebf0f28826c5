#pragma once

#include <cstddef>

#include "model/parts/attention_tiles.hpp"
#include "model/parts/rotary.hpp"
#include "model/step.hpp"

namespace waste::model {

class Scope;

/// Attention's heads, declared: the way from a hidden state to queries and cached entries, and from a weighted sum of
/// cached values back to a head's output. An entry begins with its key.
class Projection {
 public:
  struct Shape {
    Caches caches;  ///< each serves as many consecutive heads as the others
    std::size_t heads = 0;
    std::size_t query_width = 0;   ///< as the model's definition has it, which sets the usual scale of scores
    std::size_t output_width = 0;  ///< of one head
    std::size_t key_width = 0;     ///< within an entry, as are these two
    std::size_t first_value = 0;
    std::size_t value_width = 0;

    Reading reading(std::size_t entries) const {
      return {entries * heads * (key_width + value_width), entries * caches.count * caches.first.width};
    }
  };
  /// A row for each position, with the heads side by side. Queries and outputs may be one buffer.
  struct Heads {
    Rows queries;
    Rows outputs;
    Rows gates;  ///< of the outputs, before their sigmoid; no rows if the projection has none
    Rows fresh;  ///< where the caches are rings: the step's entries, encoded, each cache's at the start of its columns
    Rows low_queries;  ///< the low-rank form of the queries, after its norm, if they have one
  };

  virtual ~Projection() = default;

  /// trunk.bin has the input matrices, then the gate, the expansion, the output matrix and the norms.
  virtual void declare_expansion(const Scope& /*scope*/) {}
  virtual void declare_norms(const Scope& scope) = 0;

  virtual Shape shape() const = 0;
  virtual std::size_t scratch_floats_per_row() const = 0;

  /// Computes the queries, and stores each position's entries, or leaves them in `fresh`.
  virtual Heads project(const Step& step, Scratch scratch, ConstRows x, const BoundRotary& rotary) const = 0;
  /// On a worker, for one head: makes queries that can be multiplied by cached keys.
  virtual void to_keys(Compute& compute, std::size_t worker, std::size_t head, ConstRows queries, Rows out) const = 0;
  /// Likewise, makes outputs from weighted sums of cached values.
  virtual void from_values(Compute& compute, std::size_t worker, std::size_t head, ConstRows sums, Rows out) const = 0;
};

}  // namespace waste::model
