// Dense models such as SmolLM2. A gated block is the sum of its slices, so they stream as experts that are all chosen.

#include "families/decoder.hpp"

namespace waste::families {
namespace {

/// Containers hold the slices, so this rule is part of the format.
std::size_t slice_width(std::size_t intermediate) {
  for (std::size_t width = 256; width < intermediate; width += 64) {
    if (intermediate % width == 0 && intermediate / width <= most_chosen_experts) return width;
  }
  return intermediate;
}

}  // namespace

ModelSpec llama(const Config& c) {
  const Norm norm = rms_norm(c, 1e-6F);
  const GroupedHeads heads = grouped_heads(c);
  const Attention attention{.heads = heads, .rotary = rotary(c, heads.width)};
  const std::size_t whole = c.count("intermediate_size", 1);
  const std::size_t slices = whole / slice_width(whole);
  const Mixture mixture{.router = {.count = slices, .top_k = slices, .choice = Router::Choice::all},
                        .experts = {.inner = whole / slices, .layouts = {sliced()}}};

  ModelSpec model = decoder(c, norm);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) model.add_layer(norm, attention, mixture);
  return model;
}

}  // namespace waste::families
