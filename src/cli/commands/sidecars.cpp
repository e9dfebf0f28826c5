#include "cli/commands/sidecars.hpp"

#include "text/vocabulary_files.hpp"
#include "waste/error.hpp"
#include "waste/model.hpp"
#include "waste/tokenizer.hpp"

namespace waste::cli {

void check_sidecars(const container::Container& container, const std::function<void(std::string_view)>& on_problem) {
  try {
    if (text::has_vocabulary(container.directory())) const Tokenizer checked(container.directory());
  } catch (const Error& error) {
    on_problem(error.what());
  }
  try {
    if (describe(container.directory()).has_vision) check_vision(container.directory());
  } catch (const Error& error) {
    on_problem(error.what());
  }
}

}  // namespace waste::cli
