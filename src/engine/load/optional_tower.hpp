#pragma once

#include <optional>

#include "engine/load/description.hpp"
#include "image/tower.hpp"
#include "support/fail.hpp"

namespace waste::engine {

/// A model's vision tower, or the reason why it has none. A fault in the tower never stands in the way of text.
class OptionalTower {
 public:
  OptionalTower(const Description& description, const EngineOptions& options) {
    try {
      if (description.container() == nullptr || !vision::has_tower(description.manifest())) {
        fail(ErrorCode::unsupported, "this model has no vision tower, so it cannot take images");
      }
      tower_.emplace(*description.container(), description.model().hidden, description.model().vocab,
                     options.image_patches);
    } catch (const Error& error) {
      absence_ = error;
    }
  }

  const vision::Tower* if_present() const { return tower_ ? &*tower_ : nullptr; }
  /// Throws the reason if `prompt` has images and there is no tower.
  const vision::Tower* for_prompt(const Prompt& prompt) const {
    if (absence_ && !prompt.images.empty()) throw Error(*absence_);
    return if_present();
  }

 private:
  std::optional<vision::Tower> tower_;
  std::optional<Error> absence_;
};

}  // namespace waste::engine
