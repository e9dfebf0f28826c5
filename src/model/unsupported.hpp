#pragma once
// What published configs may ask for and no part computes.

#include "model/config.hpp"

namespace waste::model {

/// For after a family has read its config. Throws, naming the key, if one that it left unread is known to change the
/// mathematics and has a value at which it does. Other unknown keys pass.
void refuse_unread_settings(const Config& config);

}  // namespace waste::model
