#pragma once

#include <memory>
#include <optional>

#include "engine/load/description.hpp"
#include "model/tower.hpp"
#include "support/fail.hpp"

namespace waste::engine {

/// A model's vision tower, or the reason why it has none. A fault in the tower never stands in the way of text.
class OptionalTower {
 public:
  OptionalTower(const Description& description, const EngineOptions& options) {
    try {
      if (description.container() == nullptr || !description.has_tower()) {
        fail(ErrorCode::unsupported, "this model has no vision tower, so it cannot take images");
      }
      const model::ModelSpec& spec = description.model();
      tower_ = spec.tower->open(*description.container(), spec.hidden, spec.vocab, options.image_patches);
    } catch (const Error& error) {
      absence_ = error;
    }
  }

  const model::Tower* if_present() const { return tower_.get(); }
  /// Throws the reason if there is no tower.
  void require() const {
    if (absence_) throw Error(*absence_);
  }
  /// Throws the reason if `prompt` has images and there is no tower.
  const model::Tower* for_prompt(const Prompt& prompt) const {
    if (!prompt.images.empty()) require();
    return if_present();
  }

 private:
  std::unique_ptr<model::Tower> tower_;
  std::optional<Error> absence_;
};

}  // namespace waste::engine
