#pragma once
// The names of models on the hub, and the folders that they have in a store.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waste::families {
struct KnownModel;
}

namespace waste::store {

inline constexpr std::string_view container_suffix = ".waste";

struct ModelName {
  std::string name;    ///< the short name if it has one, and otherwise `source`
  std::string source;  ///< hf:OWNER/NAME, with @REVISION unless that is main
  /// NAME.waste for a known model, and otherwise OWNER--NAME[@REVISION].waste.
  std::string folder;
  const families::KnownModel* known = nullptr;
};

/// The model on the hub that `text` names, in any case: by a short name (also as NAME:SIZE or with :latest), by a known
/// repository's name, as hf:OWNER/NAME[@REVISION], or by the address of one of its pages. Nothing for any other text.
/// Throws if it is meant as one of the last two and is malformed.
std::optional<ModelName> parse_model_name(std::string_view text);

/// The inverse of ModelName::folder.
std::optional<ModelName> model_in_folder(std::string_view folder);

/// Whether `text` is an address on the web, of the hub or not.
bool is_web_address(std::string_view text);

std::vector<std::string> short_names();

}  // namespace waste::store
