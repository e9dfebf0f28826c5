#include "families/rotation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>

namespace waste::families {
namespace {

using model::Config;
using model::Rotary;

constexpr double full_turn = 2 * std::numbers::pi;

/// As in transformers, the older name wins: users add it to a config that has the newer one.
Config rope_object(const Config& c) {
  const Config scaling = c.child("rope_scaling");
  const bool is_set = scaling.has("rope_type") || scaling.has("type") || scaling.has("factor");
  return is_set || !c.has("rope_parameters") ? scaling : c.child("rope_parameters");
}

const char* kind_key(const Config& rope) { return rope.has("rope_type") ? "rope_type" : "type"; }
std::string rope_kind(const Config& rope) { return rope.text(kind_key(rope), "default"); }

double required_number(const Config& rope, const char* key) {
  if (!rope.has(key)) rope.refuse_key(key);
  return rope.positive(key, 1);
}

double original_length(const Config& c, const Config& rope) {
  const char* key = "original_max_position_embeddings";
  if (c.has(key) || rope.has(key)) return required_number(c.has(key) ? c : rope, key);
  return required_number(c, "max_position_embeddings");
}

double yarn_factor(const Config& c, const Config& rope) {
  if (!rope.is_null("factor")) return required_number(rope, "factor");
  return required_number(c, "max_position_embeddings") / original_length(c, rope);
}

double yarn_magnitude(double factor, double weight = 1) {
  return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1;
}

Rotary read_yarn(const Config& c, const Config& rope, Rotary plain) {
  if (plain.theta <= 1) c.refuse("YaRN needs a rope_theta above 1");
  const double factor = yarn_factor(c, rope);
  Rotary scaled = with_yarn(std::move(plain), {factor, original_length(c, rope), rope.positive("beta_fast", 32),
                                               rope.positive("beta_slow", 1), rope.flag("truncate", true)});
  const double rotated = rope.number("mscale", 0);
  const double whole = rope.number("mscale_all_dim", 0);
  if (rotated != 0 && whole != 0) {
    scaled.magnitude = static_cast<float>(yarn_magnitude(factor, rotated) / yarn_magnitude(factor, whole));
  }
  scaled.magnitude = rope.positive("attention_factor", scaled.magnitude);
  return scaled;
}

/// As YaRN, but blended by the number of turns rather than by the pair's place.
Rotary read_llama3(const Config& c, const Config& rope, Rotary plain) {
  const double factor = required_number(rope, "factor");
  const double slow_turns = required_number(rope, "low_freq_factor");
  const double fast_turns = required_number(rope, "high_freq_factor");
  const double length = original_length(c, rope);
  if (fast_turns < slow_turns) rope.refuse_key("high_freq_factor");
  for (std::size_t i = 0; i < plain.width; i += 2) {
    const double turns =
        length / full_turn / std::pow(plain.theta, static_cast<double>(i) / static_cast<double>(plain.width));
    const double kept = turns >= fast_turns   ? 1
                        : turns <= slow_turns ? 0
                                              : (turns - slow_turns) / (fast_turns - slow_turns);
    plain.rates.push_back(static_cast<float>(kept + (1 - kept) / factor));
  }
  return plain;
}

}  // namespace

Rotary with_yarn(Rotary plain, const Yarn& yarn) {
  const auto width = static_cast<double>(plain.width);
  const auto pair_that_makes = [&](double turns) {
    return width / 2 * std::log(yarn.original_length / (turns * full_turn)) / std::log(double{plain.theta});
  };
  const double fast = pair_that_makes(yarn.fast_turns);
  const double slow = pair_that_makes(yarn.slow_turns);
  const double first = std::max(yarn.truncate ? std::floor(fast) : fast, 0.0);
  const double last = std::min(yarn.truncate ? std::ceil(slow) : slow, width - 1);
  const double span = last != first ? last - first : 0.001;
  for (std::size_t pair = 0; pair < plain.width / 2; ++pair) {
    const double slowed = std::clamp((static_cast<double>(pair) - first) / span, 0.0, 1.0);
    plain.rates.push_back(static_cast<float>(1 - slowed + slowed / yarn.factor));
  }
  plain.magnitude = static_cast<float>(yarn_magnitude(yarn.factor));
  return plain;
}

Rotary rotary_from(const Config& c, const Config& rope, std::size_t head_width, RotaryDefaults defaults) {
  const std::string kind = rope_kind(rope);
  const Config& with_fraction = rope.has("partial_rotary_factor") ? rope : c;
  c.ignore({"partial_rotary_factor"});
  const double stated = with_fraction.positive("partial_rotary_factor", defaults.fraction.value_or(1));
  const double fraction = defaults.ignores_fraction ? 1 : stated;
  if (fraction > 1 || (fraction < 1 && !defaults.fraction && kind != "proportional")) {
    with_fraction.refuse_key("partial_rotary_factor");
  }
  constexpr double float_error = 1e-3;
  const auto turning = static_cast<std::size_t>(fraction * static_cast<double>(head_width) + float_error);
  Rotary plain{kind == "proportional" ? head_width : turning, rope.positive("rope_theta", defaults.theta)};
  if (!rope.has(kind_key(rope))) {
    for (const std::string& unknown : rope.unread()) rope.refuse_key(unknown);
  }

  if (plain.width % 2 != 0) {
    if (plain.width == head_width) c.refuse("head_dim is odd");
    if (kind != "default") c.refuse("partial_rotary_factor leaves an odd number of values to rotate");
    // transformers completes the last pair, and keeps the odd width's frequencies.
    plain.theta = std::pow(plain.theta, static_cast<float>(turning + 1) / static_cast<float>(turning));
    ++plain.width;
  }
  if (kind == "yarn") return read_yarn(c, rope, plain);
  if (kind == "llama3") return read_llama3(c, rope, plain);
  if (kind == "linear") {
    plain.rates.assign(plain.width / 2, static_cast<float>(1 / required_number(rope, "factor")));
  } else if (kind == "proportional") {
    plain.rates.assign(turning / 2, 1 / rope.positive("factor", 1));
    plain.rates.resize(plain.width / 2, 0);
  } else if (kind != "default") {
    rope.refuse_key(kind_key(rope));
  }
  return plain;
}

Rotary rotary(const Config& c, std::size_t head_width, RotaryDefaults defaults) {
  // A rope_scaling that says only how to scale leaves the rest as it is.
  const Config parameters = c.child("rope_parameters");
  defaults.theta =
      c.child("rope_scaling")
          .positive("rope_theta", parameters.positive("rope_theta", c.positive("rope_theta", defaults.theta)));
  if (defaults.fraction) defaults.fraction = parameters.positive("partial_rotary_factor", *defaults.fraction);
  Rotary result = rotary_from(c, rope_object(c), head_width, defaults);
  c.require("rotary_dim", std::to_string(result.width));
  return result;
}

float yarn_score_factor(const Config& c) {
  const Config rope = rope_object(c);
  const double weight = rope_kind(rope) != "default" ? rope.number("mscale_all_dim", 0) : 0;
  return weight == 0 ? 1 : static_cast<float>(std::pow(yarn_magnitude(yarn_factor(c, rope), weight), 2));
}

std::size_t yarn_length(const Config& c) {
  const Config rope = rope_object(c);
  if (rope_kind(rope) != "yarn") return 0;
  return static_cast<std::size_t>(std::min(yarn_factor(c, rope) * original_length(c, rope), 0x1p53));
}

}  // namespace waste::families
