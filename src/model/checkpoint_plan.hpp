#pragma once
// What a config calls for: the tensors that a container must hold, and where a checkpoint keeps them.

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"

namespace waste::model {

enum class TensorRole {
  vector,  ///< norms, biases and convolutions: always F32, in any shape with enough elements
  matrix,
  router,
  embedding,  ///< read a row at a time; also the head where the two are tied
  head,
};

struct TensorNeed {
  std::string name;  ///< without the prefix; the same in checkpoint and container
  std::vector<std::size_t> shape;
  TensorRole role = TensorRole::matrix;
  bool may_be_longer = false;  ///< elements beyond the shape's are padding
};

/// Where a checkpoint keeps one matrix of one expert: a block of a tensor seen as rows of its last dimension.
struct ExpertSource {
  std::string name;                ///< without the prefix; MXFP4 checkpoints add _packed and _scale
  std::vector<std::size_t> shape;  ///< of the whole tensor
  std::size_t first_row = 0;
  std::size_t first_column = 0;
};

/// Gate, up and down.
using ExpertSources = std::function<std::array<ExpertSource, 3>(std::size_t layer, std::size_t expert)>;

struct CheckpointPlan {
  std::string architecture;  ///< the manifest's label, such as kimi-k3
  /// Whether this is a model that WASTE runs. A container of any other must be one that it refuses.
  bool is_kimi = false;
  std::vector<TensorNeed> trunk;  ///< the text model's, in order of use

  std::vector<std::size_t> moe_layers;
  std::size_t experts = 0;
  std::size_t expert_width = 0;         ///< Z: gate and up are I × Z, down is Z × I
  std::size_t expert_intermediate = 0;  ///< I
  ExpertSources expert_sources;
};

/// Whether a tensor only repeats what the config says, so that it may be left unused.
bool is_derived_tensor(std::string_view name);

/// `config` is in the manifest's flat or flattened form. Throws, naming `source` and the key, if the model is
/// unsupported or a value is out of range.
CheckpointPlan plan_checkpoint(const Json& config, std::string_view source);

}  // namespace waste::model
