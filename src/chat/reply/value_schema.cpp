#include "chat/reply/value_schema.hpp"

#include <algorithm>

#include "chat/messages.hpp"
#include "support/json_items.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

/// An integer beyond 64 bits is held as binary.
std::string_view schema_type(const OrderedJson& value) { return value.is_binary() ? "number" : value.type_name(); }

bool is_type_word(const OrderedJson& word, std::string_view type) {
  if (!word.is_string()) return false;
  const std::string lower = ascii_lower(word.get_ref<const std::string&>());
  return lower == type || (lower == "integer" && type == "number");
}

/// Null unless `reference` is a path within `root`, such as "#/$defs/City".
const OrderedJson* referred_to(const OrderedJson& root, std::string_view reference) {
  if (!reference.starts_with('#')) return nullptr;
  const OrderedJson* place = &root;
  for (std::size_t at = reference.find('/'); at != std::string_view::npos;) {
    const std::size_t start = at + 1;
    at = reference.find('/', start);
    place = &member(*place, replace_all(replace_all(reference.substr(start, at - start), "~1", "/"), "~0", "~"));
  }
  return place;
}

}  // namespace

ToolSchemas schemas_of(std::span<const Tool> tools) {
  ToolSchemas schemas;
  for (const Tool& tool : tools) {
    const OrderedJson whole = declaration(tool);
    const OrderedJson& function = whole.contains("function") ? whole["function"] : whole;
    const OrderedJson& name = member(function, "name");
    if (name.is_string()) schemas[name.get<std::string>()] = member(function, "parameters");
  }
  return schemas;
}

ValueSchema::ValueSchema(const ToolSchemas& schemas, std::string_view tool) {
  const auto found = schemas.find(tool);
  if (found == schemas.end()) return;
  root_ = &found->second;
  add(*root_);
}

void ValueSchema::add(const OrderedJson& schema) {
  constexpr std::size_t most_alternatives = 256;
  if (!schema.is_object() || alternatives_.size() == most_alternatives) return;
  if (std::ranges::count(alternatives_, &schema) > 0) return;
  alternatives_.push_back(&schema);
  if (const OrderedJson& reference = member(schema, "$ref"); reference.is_string()) {
    if (const OrderedJson* target = referred_to(*root_, reference.get_ref<const std::string&>())) add(*target);
  }
  for (const char* list : {"anyOf", "oneOf", "allOf"}) {
    for (const OrderedJson& alternative : member(schema, list)) add(alternative);
  }
}

ValueSchema ValueSchema::property(std::string_view key) const {
  ValueSchema inner(root_);
  for (const OrderedJson* schema : alternatives_) {
    const OrderedJson& listed = member(member(*schema, "properties"), key);
    inner.add(listed.is_null() ? member(*schema, "additionalProperties") : listed);
  }
  return inner;
}

ValueSchema ValueSchema::item() const {
  ValueSchema inner(root_);
  for (const OrderedJson* schema : alternatives_) inner.add(member(*schema, "items"));
  return inner;
}

bool ValueSchema::names(std::string_view type) const {
  for (const OrderedJson* schema : alternatives_) {
    for (const OrderedJson& word : member(*schema, "type")) {
      if (is_type_word(word, type)) return true;
    }
    for (const OrderedJson& value : member(*schema, "enum")) {
      if (schema_type(value) == type) return true;
    }
    if (schema->contains("const") && schema_type(member(*schema, "const")) == type) return true;
    if (type == "null" && member(*schema, "nullable") == true) return true;
  }
  return false;
}

bool ValueSchema::is_only_string() const {
  return names("string") && !names("number") && !names("boolean") && !names("null") && !names("array") &&
         !names("object");
}

std::string ValueSchema::typed(std::string_view text) const {
  std::string_view json = trim(text);
  // Some templates print these as Python does, and their models follow.
  if ((json == "True" || json == "False") && names("boolean")) json = json == "True" ? "true" : "false";
  if (json == "None" && names("null") && !names("string")) json = "null";
  const auto value = try_parse_json(json);
  const bool is_typed = value && !value->is_string() && (names(schema_type(*value)) || !names("string"));
  return is_typed ? escape_control_characters(json) : write_json(std::string(text));
}

}  // namespace waste::chat
