#pragma once
// What WASTE expects of the family that it began with, Kimi-Linear and K3, and how it stores later ones. Nothing else
// outside src/families knows of a family.

#include <string_view>

#include "container/writer.hpp"

namespace waste::container {

/// What a config without a model_type is, since WASTE's containers need not name one.
inline constexpr std::string_view waste_model_type = "kimi_linear";

/// Whether a flattened config is of that family. A container of any other must be one that WASTE refuses.
bool is_waste_family(const Json& config);

/// WASTE takes a flag for true if its key is there at all, and gives absent keys other defaults than a checkpoint does.
Json respell_for_waste(Json config);

/// For a container that WASTE made of a later family: gives tensors their checkpoint's names again, and drops those
/// that it copied and never reads. Does nothing to any other.
void adopt_waste_tensors(Manifest& manifest);

/// WASTE rewrites some tokenizer.json files as ranks, which do not say how text is cut into words.
enum class RankedTokenizer { kimi, glm, qwen, unknown };
RankedTokenizer ranked_tokenizer(const Manifest& manifest);

/// Beyond the bounds checked here WASTE refuses a container, or opens it and then overruns its buffers or misses
/// tensors.
bool waste_can_run(const ContainerSpec& spec);

}  // namespace waste::container
