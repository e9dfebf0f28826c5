// Kimi K2 to K2.6: DeepSeek V3's mathematics and Kimi-Linear's tokenizer.

#include "families/decoder.hpp"
#include "families/kimi/vocabulary.hpp"

namespace waste::families {

ModelSpec kimi_k2(const Config& c) {
  ModelSpec model = deepseek_v3(c);
  model.ranked_vocabulary = kimi_linear_vocabulary();
  model.other_media = {"vision_tower", "mm_projector"};
  model.respellings = {{"model.blocks.", "model.layers."}};  // as transformers saves K2.5
  return model;
}

}  // namespace waste::families
