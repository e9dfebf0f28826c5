#include "container/value_hash.hpp"

#include <bit>
#include <nlohmann/json.hpp>

namespace waste::container {

void ValueHash::add_text(std::string_view text) {
  add_number(text.size());
  add_bytes(std::as_bytes(std::span(text)));
}

void ValueHash::add_json(const Json& value) {
  if (value.is_number()) return add_number(std::bit_cast<std::uint64_t>(value.get<double>()));
  if (value.is_string()) return add_text(value.get_ref<const std::string&>());
  if (value.is_boolean()) return add_number(value.get<bool>() ? 1 : 0);
  add_number(value.size());
  for (auto member = value.begin(); member != value.end(); ++member) {
    if (value.is_object()) add_text(member.key());
    add_json(*member);
  }
}

}  // namespace waste::container
