#pragma once
// What a tool's JSON Schema says of a value that a model wrote without quotes.

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/ordered_json.hpp"
#include "waste/conversation.hpp"

namespace waste::chat {

/// Each tool's parameters, by its name.
using ToolSchemas = std::map<std::string, OrderedJson, std::less<>>;

ToolSchemas schemas_of(std::span<const Tool> tools);

/// A place in a schema, with the alternatives that $ref, anyOf, oneOf and allOf lead to. It refers to the schemas.
class ValueSchema {
 public:
  /// Of a tool's arguments. One that is not declared says nothing of its values.
  ValueSchema(const ToolSchemas& schemas, std::string_view tool);

  ValueSchema property(std::string_view key) const;
  ValueSchema item() const;
  /// Whether it names this type, or lists a value of it. "number" covers integers.
  bool names(std::string_view type) const;
  /// Whether typed() makes a string of any text.
  bool is_only_string() const;
  /// `text` as JSON. It is a string unless it reads as another type, and the schema names that type or no string.
  std::string typed(std::string_view text) const;

 private:
  explicit ValueSchema(const OrderedJson* root) : root_(root) {}
  void add(const OrderedJson& schema);

  const OrderedJson* root_ = nullptr;
  std::vector<const OrderedJson*> alternatives_;
};

}  // namespace waste::chat
