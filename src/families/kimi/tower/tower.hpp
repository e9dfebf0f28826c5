#pragma once

#include "model/tower.hpp"

namespace waste::families::k3 {

/// K3's vision tower and projector.
extern const model::TowerKind tower_kind;

}  // namespace waste::families::k3
