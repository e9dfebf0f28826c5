#pragma once
// Which means a conversion uses to lose less.

#include <cstddef>
#include <string>

#include "container/manifest.hpp"
#include "convert/convert.hpp"
#include "model/spec.hpp"

namespace waste::convert {

struct Method {
  bool rotates = false;
  bool calibrates = false;  ///< if there turns out to be a tokenizer
  std::string words;        ///< to follow the widths in a journal's settings; empty if it does neither
};

/// With `plain_defaults`, it uses only what `options` ask for.
Method choose_method(const Options& options, const kernels::ExpertFormat& format, std::size_t trunk_bits,
                     bool plain_defaults);

/// Whether a trunk matrix loses enough to be worth rotating and calibrating.
bool is_coarse(const container::TrunkTensor& tensor);

/// Marks the experts and the coarse matrices as rotated, wherever the engine can rotate their inputs.
container::Manifest with_rotations(container::Manifest manifest, const model::ModelSpec& spec);

}  // namespace waste::convert
