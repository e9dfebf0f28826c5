#pragma once
// What published configs may ask for and no part computes.

#include "model/config.hpp"

namespace waste::model {

/// For after a family has read its config. Throws, naming the key, if one that it left unread is known to change the
/// mathematics and has a value at which it does. Other unknown keys pass.
void refuse_unread_settings(const Config& config);

/// Throws unless a checkpoint's weights are plain floats or MXFP4. A container's no longer depend on these keys.
void refuse_other_quantization(const Config& config);

}  // namespace waste::model
