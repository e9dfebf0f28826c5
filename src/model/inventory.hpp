#pragma once
// All that a model needs, as its parts declare it. convert resolves the sources, synth draws the noise, plan sums the
// bytes, loading binds the names, and state is saved and copied by its shape.

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/float_kernels.hpp"
#include "model/state_shape.hpp"

namespace waste::model {

struct ModelSpec;

enum class TensorRole {
  vector,  ///< norms, biases and convolutions: always F32, in any shape with enough elements
  matrix,
  router,
  embedding,  ///< read a row at a time; also the head where the two are tied
  head,
  table,  ///< too large for memory, scales and all; a position reads a few rows
};

/// The normal noise that stands for a tensor's values, chosen so that activations stay near 1 at any depth.
struct Spread {
  float mean = 0;
  float deviation = 1;
  bool random_sign = false;     ///< for vectors only; quantised rows have a mean of 0
  std::size_t whole_below = 0;  ///< if not 0, a vector holds whole numbers below this instead
};

struct TensorNeed {
  std::string name;  ///< without the prefix; the same in checkpoint and container
  std::vector<std::size_t> shape;
  TensorRole role = TensorRole::matrix;
  Spread noise;
  bool may_be_longer = false;  ///< elements beyond the shape's are padding
};

/// Where a checkpoint may keep one matrix of every expert: a block of a tensor seen as rows of its last dimension.
/// The name and shape are those of plain floats; checkpoint::find_block() finds the tensor however it is packed.
struct View {
  std::string name;                ///< without the prefix; {} stands for the expert's number
  std::vector<std::size_t> shape;  ///< of the whole tensor
  std::size_t first_row = 0;
  std::size_t first_column = 0;
  std::size_t rows_per_expert = 0;  ///< from one expert's block to the next
  std::size_t columns_per_expert = 0;
  std::size_t row_step = 1;        ///< from one row of the block to the next
  bool floats_transposed = false;  ///< unless it is packed, the tensor has its last two dimensions swapped

  /// With the name and the first row and column of that expert's block.
  View of_expert(std::size_t expert) const;
};

/// Alternatives, of which the first that a checkpoint holds is used.
using Source = std::vector<View>;

/// All that the pipeline learns of a bank.
struct RoutedExperts {
  std::size_t count = 0;
  std::size_t top_k = 0;
  std::size_t width = 0;         ///< Z: gate and up are I × Z, down is Z × I
  std::size_t intermediate = 0;  ///< I
  kernels::Activation activation;
  bool has_biases = false;
};

struct BankNeed {
  std::size_t layer = 0;
  RoutedExperts experts;
  std::array<Source, 3> sources;  ///< of gate, up and down
  float output_gain = 1;          ///< of the noise in down
  std::string next_matrix;        ///< the trunk matrix that multiplies the experts' sum, if there is one
};

/// Working memory, in floats for each row.
struct ScratchNeed {
  std::size_t stream_width = 0;  ///< the residual stream
  std::size_t choice_words = 0;  ///< Position::choice, which travels beside it
  std::size_t block_floats = 0;  ///< the most that any block takes
  std::size_t tile_floats = 0;   ///< the same, for each row of a worker's attention tile
};

/// What each position reads from tables. The values wait at the end of its row of the stream.
struct TableNeed {
  std::size_t rows = 0;
  std::size_t values = 0;
  std::size_t first_layer = 0;  ///< that uses any
};

struct Inventory {
  std::vector<TensorNeed> trunk;  ///< the text model's, in the order of trunk.bin
  std::vector<BankNeed> banks;    ///< by ascending layer
  StateShape state;
  ScratchNeed scratch;
  TableNeed tables;

  /// The first bank's, whose sizes all share, since a container has one shape of record. All zero if there are none.
  RoutedExperts experts() const { return banks.empty() ? RoutedExperts{} : banks.front().experts; }
  std::vector<std::size_t> bank_layers() const;
};

/// Reads no file, and takes no memory for weights, state or scratch.
Inventory take_inventory(const ModelSpec& spec);

/// Whether a tensor only repeats what the config says, so that it may be left unused.
bool is_derived_tensor(std::string_view name);
/// Whether a tensor belongs to a vision tower or its projector, which no inventory lists.
bool is_vision_tensor(std::string_view name);

}  // namespace waste::model
