#include "model/tensor_names.hpp"

#include <algorithm>

namespace waste::model {

std::string container_name(const ModelSpec& spec, std::string_view prefix, std::string_view name) {
  constexpr std::string_view model = "model.";
  constexpr std::string_view nest = "language_model.";
  std::string text(name);
  if (serves_other_media(spec, name)) return text;
  if (name.starts_with(nest)) {
    text.erase(0, nest.size());
  } else if (name.starts_with(model) && name.substr(model.size()).starts_with(nest)) {
    text.erase(model.size(), nest.size());
  } else if (!name.starts_with(model) && !name.starts_with("lm_head.") && !name.starts_with(spec.head.name + ".") &&
             !name.starts_with(spec.layer_scope + ".")) {
    return text;
  }
  for (const auto& [found, declared] : spec.respellings) {
    if (const std::size_t at = text.find(found); at != std::string::npos) text.replace(at, found.size(), declared);
  }
  return text.insert(0, prefix);
}

bool serves_other_media(const ModelSpec& spec, std::string_view name) {
  if (name.starts_with("model.")) name.remove_prefix(name.find('.') + 1);
  return std::ranges::find(spec.other_media, name.substr(0, name.find('.'))) != spec.other_media.end();
}

}  // namespace waste::model
