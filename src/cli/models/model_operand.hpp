#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/commands/command.hpp"
#include "store/model_name.hpp"

namespace waste::cli {

/// What the operand MODEL stands for: a path if there is one of that name, and otherwise a model of the store or the
/// hub. Also tidies the operand SOURCE and the flag --source, which may be a hub page's address.
class ModelOperand {
 public:
  /// Uses no network. Rewrites the values recorded in `flags`. Throws if the command cannot use what MODEL names.
  ModelOperand(const CommandEntry& entry, Flags& flags, Console& console);

  /// Where the container is, or will be. Empty if there is no MODEL.
  const std::filesystem::path& path() const { return path_; }

  /// Downloads the model if it is not here and the user agrees. Throws if it is needed and still not here.
  void provide();

 private:
  void locate(std::string& text);
  void use_stored(const std::string& name, const std::filesystem::path& path, std::string& text);

  const CommandEntry& entry_;
  Flags& flags_;
  Console& console_;
  std::filesystem::path path_;
  std::optional<store::ModelName> to_fetch_;
};

/// The model on the hub that `text` names. Throws, with the nearest names, if it names none.
store::ModelName require_hub_model(const std::string& text, Console& console);

/// Completes a message that there is nothing called `text`.
std::string advice_on_name(const std::string& text, const std::vector<std::string>& names);

}  // namespace waste::cli
