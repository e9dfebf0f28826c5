#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/isa.hpp"
#include "kernels/rows.hpp"

namespace waste::kernels {

/// φ(gate, up) of a gated feed-forward block.
struct Activation {
  enum class Kind {
    silu,             ///< SiLU(g) · u
    situ,             ///< σ(g) · g · u, with g and u bounded by tanh
    gelu,             ///< GELU(g) · u, in the tanh form
    clamped_silu,     ///< min(SiLU(g), limit) · u, with |u| ≤ limit
    clamped_inputs,   ///< g · σ(slope · g) · (u + 1), with g ≤ limit and |u| ≤ limit
    silu_of_clamped,  ///< SiLU(g) · u, with g ≤ limit and |u| ≤ limit
  };
  Kind kind = Kind::silu;
  float gate_beta = 1;  ///< situ: the bound on the gate
  float up_beta = 0;    ///< situ: the bound on up; 0 leaves it linear
  float limit = 0;
  float slope = 1;
};

/// Keys and values of `count` consecutive positions. They may overlap, as in latent attention.
struct KeysAndValues {
  const std::byte* keys = nullptr;
  const std::byte* values = nullptr;
  std::size_t stride_bytes = 0;
  std::size_t count = 0;
  bool is_f16 = false;
  std::size_t first = 0;  ///< the position that `keys` and `values` point at
  /// If set, the positions are gathered for attention: from these blocks of `block` entries, one after another.
  const std::uint32_t* chosen = nullptr;
  std::size_t block = 1;

  /// From `keys` to a position's key, and from `values` to its value.
  std::size_t offset_of(std::size_t position) const {
    const std::size_t place = position - first;
    return (chosen != nullptr ? chosen[place / block] * block + place % block : place) * stride_bytes;
  }
};

/// What each query attends to.
struct Visible {
  std::span<const std::uint32_t> ends;  ///< the positions before this one
  std::size_t window = 0;               ///< if not 0, only the last so many of those
  std::span<const float> sinks = {};    ///< if not empty, one more score in the softmax, which has no value
};

/// A query's softmax over some positions, not yet normalised: a row of Σ e^(score − largest) · value, and then these.
struct SoftmaxPart {
  float largest;  ///< score
  float total;    ///< Σ e^(score − largest); 0 if the query saw no position

  static constexpr std::size_t floats = 2;
  static SoftmaxPart of(std::span<const float> row) { return {row[row.size() - 2], row.back()}; }
  void store(std::span<float> row) const {
    row[row.size() - 2] = largest;
    row.back() = total;
  }
};

/// One head of the delta rule over consecutive positions, a row each.
struct DeltaRuleInputs {
  ConstRows q, k, v;  ///< q and k already normalised
  ConstRows decay;    ///< e^g per key channel
  ConstRows beta;     ///< width 1
};

/// Operations on f32 activations. Stateless and thread-safe. Outputs may be the inputs themselves where sizes match.
/// An element's result never depends on its place in a span.
class FloatKernels {
 public:
  /// Size of the `scratch` of one thread, which is 64-byte aligned.
  static constexpr std::size_t scratch_bytes = std::size_t{1} << 20;

  virtual float dot(std::span<const float> a, std::span<const float> b) const = 0;
  /// y += a · x
  virtual void add_scaled(float a, std::span<const float> x, std::span<float> y) const = 0;
  /// y = a · x
  virtual void scale(float a, std::span<const float> x, std::span<float> y) const = 0;
  virtual void rms_norm(std::span<const float> x, std::span<const float> weight, float epsilon,
                        std::span<float> y) const = 0;
  virtual void softmax(std::span<float> x) const = 0;
  virtual void sigmoid(std::span<float> x) const = 0;
  /// y ⊙= σ(gate)
  virtual void sigmoid_gate(std::span<const float> gate, std::span<float> y) const = 0;
  /// The tanh form of GELU.
  virtual void gelu_tanh(std::span<float> x) const = 0;
  /// x ← cap · tanh(x / cap)
  virtual void soft_cap(float cap, std::span<float> x) const = 0;
  virtual void activate(const Activation& activation, std::span<const float> gate, std::span<const float> up,
                        std::span<float> y) const = 0;

  /// Causal depthwise convolution, then SiLU, in place over consecutive positions. `taps` has K rows, the last for
  /// the current position; `history` has the K − 1 previous inputs, oldest first, and is advanced.
  virtual void short_convolution(ConstRows taps, Rows history, Rows x) const = 0;
  /// z ← e^g with g = lower_bound · σ(alpha · (z + bias)) if lower_bound < 0, else −alpha · softplus(z + bias).
  virtual void delta_decay(float alpha, float lower_bound, std::span<const float> bias, std::span<float> z) const = 0;
  /// For each position: S ← diag(decay) S; S ← S + β k (v − Sᵀk)ᵀ; out = Sᵀq. `state` is S, [key][value].
  /// Dividing the positions between calls does not change the result. Of the inputs, only v may be `out`.
  virtual void delta_rule(const DeltaRuleInputs& inputs, std::span<float> state, Rows out) const = 0;

  /// out[i] = softmax(scale · queries[i] · keys) values, over what query i sees. `runs` hold those positions in
  /// ascending order. A query's result depends neither on the other queries nor on how the positions are divided into
  /// runs. `out` must not overlap `queries`. Widths are at most 4,096.
  virtual void attend(ConstRows queries, const Visible& visible, std::span<const KeysAndValues> runs, float scale,
                      Rows out, std::byte* scratch) const = 0;

  /// Reads every byte, to measure the rate of memory; the result only keeps the reads from being optimised away.
  virtual std::uint64_t read_memory(std::span<const std::byte> bytes) const = 0;

  /// Positions in a span of attend_span().
  static constexpr std::size_t attention_span = 512;
  /// For generation, where few queries read a long cache: the same over the `span`-th span of positions alone, so that
  /// spans can go to different threads. Each row of `out` is a SoftmaxPart, and the sinks are left to whoever joins
  /// those. It rounds differently from attend(), with the same independence.
  virtual void attend_span(ConstRows queries, const Visible& visible, std::span<const KeysAndValues> runs, float scale,
                           std::size_t span, Rows out, std::byte* scratch) const = 0;

  /// The limits of the next two, in which a key's score does not depend on the other keys.
  static constexpr std::size_t most_index_heads = 256;
  static constexpr std::size_t widest_index_key = 512;
  /// out[p] = Σ weights[i] · max(0, queries[i] · key p)
  virtual void score_keys(ConstRows queries, std::span<const float> weights, const KeysAndValues& keys,
                          std::span<float> out, std::byte* scratch) const = 0;
  /// The keys are `out.width` equal blocks. out[i][b] = the largest queries[i] · key in block b.
  virtual void score_blocks(ConstRows queries, const KeysAndValues& keys, Rows out, std::byte* scratch) const = 0;

 protected:
  ~FloatKernels() = default;
};

/// `isa` must be supported.
const FloatKernels& float_kernels(Isa isa);

}  // namespace waste::kernels
