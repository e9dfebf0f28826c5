#pragma once

#include "model/spec.hpp"

namespace waste::families {

model::RankedVocabulary kimi_linear_vocabulary();
model::RankedVocabulary k3_vocabulary();

}  // namespace waste::families
