#pragma once
// The ways in which checkpoints keep a layer's experts. Names are within the mixture's scope.

#include <array>
#include <string>

#include "model/inventory.hpp"

namespace waste::model {

struct ExpertLayout {
  enum class Kind { separate, stacked, interleaved, sliced };

  Kind kind = Kind::separate;
  std::array<std::string, 3> names;  ///< of the tensors that hold gate, up and down

  /// Of gate, up and down.
  std::array<View, 3> views(const RoutedExperts& experts) const;
};

/// A tensor for each expert and matrix; {} in `scope` stands for the expert's number.
ExpertLayout separate(const std::string& scope, const char* gate = "gate_proj", const char* up = "up_proj",
                      const char* down = "down_proj");
/// Two tensors: [expert][gate, then up][width] and [expert][width][inner].
ExpertLayout stacked(const std::string& gate_up, const std::string& down);
/// As stacked(), but the rows of gate and up alternate, gate first, and each expert's floats are transposed.
ExpertLayout interleaved(const std::string& gate_up, const std::string& down);
/// A dense block, of which each expert takes a band of the inner width.
ExpertLayout sliced();

}  // namespace waste::model
