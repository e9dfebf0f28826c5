// Dense models such as SmolLM2. A gated block is the sum of its slices, so they stream as experts that are all chosen.

#include "model/families/standard_decoder.hpp"

namespace waste::model {
namespace {

/// Containers hold the slices, so this rule is part of the format.
std::size_t slice_width(std::size_t intermediate) {
  for (std::size_t width = 256; width < intermediate; width += 64) {
    if (intermediate % width == 0 && intermediate / width <= most_chosen_experts) return width;
  }
  return intermediate;
}

}  // namespace

void assemble_llama(const Config& config, Model& model) {
  const std::size_t whole = config.count("intermediate_size", 1);
  const std::size_t slice = slice_width(whole);
  model.experts = {.count = whole / slice, .top_k = whole / slice, .width = model.hidden, .intermediate = slice};
  model.experts.sources = [whole, slice, wide = model.hidden](std::size_t layer, std::size_t expert) {
    const std::string scope = layer_scope(layer) + "mlp.";
    return std::array<ExpertSource, 3>{{{scope + "gate_proj.weight", {whole, wide}, expert * slice},
                                        {scope + "up_proj.weight", {whole, wide}, expert * slice},
                                        {scope + "down_proj.weight", {wide, whole}, 0, expert * slice}}};
  };
  StandardDecoder(config, model).assemble(config, model);
}

}  // namespace waste::model
