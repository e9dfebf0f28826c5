// Llama, and dense models of its shape such as SmolLM2.

#include "families/decoder.hpp"

namespace waste::families {

ModelSpec llama(const Config& c) {
  const Norm norm = rms_norm(c, 1e-6F);
  const GroupedHeads heads = grouped_heads(c);
  const Attention attention = biased_attention(c, heads, rotary(c, heads.width));
  const Mixture slices = sliced_block(c);

  ModelSpec model = decoder(c, norm);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) model.add_layer(norm, attention, slices);
  return model;
}

}  // namespace waste::families
