#pragma once
// Rotary positions and their scaling, in each of the places where configs describe them.

#include <cstddef>
#include <optional>

#include "model/config.hpp"
#include "model/parts/rotary.hpp"

namespace waste::families {

struct RotaryDefaults {
  float theta = 10000;
  /// Of a head, that rotates. Without one, the family rotates whole heads, and any other fraction is refused.
  std::optional<float> fraction;
  bool ignores_fraction = false;  ///< the config's is of some wider head, and the width given is what it leaves
};

/// Plain, linear, YaRN, Llama 3's or proportional. Refuses any other kind by name.
model::Rotary rotary(const model::Config& c, std::size_t head_width, RotaryDefaults defaults = {});
/// The same, where the family has found the object `rope` that describes it.
model::Rotary rotary_from(const model::Config& c, const model::Config& rope, std::size_t head_width,
                          RotaryDefaults defaults);

/// YaRN (Peng et al., 2023): pairs that turned fewer than `slow_turns` times over the original length are slowed by
/// `factor`, those that turned more than `fast_turns` times are kept, and those between are blended.
struct Yarn {
  double factor = 1;
  double original_length = 0;
  double fast_turns = 32;
  double slow_turns = 1;
  bool truncate = true;  ///< the blend's ends are rounded outward to whole pairs
};
model::Rotary with_yarn(model::Rotary plain, const Yarn& yarn);

/// What DeepSeek's form of YaRN multiplies whole scores by; 1 if the config does not ask for it.
float yarn_score_factor(const model::Config& c);
/// The positions that the config's YaRN is meant for; 0 if it has none.
std::size_t yarn_length(const model::Config& c);

}  // namespace waste::families
