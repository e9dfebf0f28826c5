#include "cli/commands/sidecars.hpp"

#include "engine/load/optional_tower.hpp"
#include "support/fail.hpp"
#include "text/vocabulary_files.hpp"
#include "waste/model.hpp"

namespace waste::cli {

void require_tower(const container::Container& container) {
  const ModelInfo info = describe(container.directory());
  if (!info.has_vision) {
    fail(ErrorCode::unsupported, "{} has no vision tower, so it cannot take images", container.directory().string());
  }
  engine::OptionalTower(engine::Description(container.directory()), {}).require();
}

void check_sidecars(const container::Container& container, const std::function<void(std::string_view)>& on_problem) {
  try {
    if (text::has_vocabulary(container.directory())) const Tokenizer checked(container.directory());
  } catch (const Error& error) {
    on_problem(error.what());
  }
  try {
    if (describe(container.directory()).has_vision) require_tower(container);
  } catch (const Error& error) {
    on_problem(error.what());
  }
}

}  // namespace waste::cli
