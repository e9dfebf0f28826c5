#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/rules.hpp"
#include "grammar/schema.hpp"

namespace waste::grammar {

/// How values are written.
struct Notation {
  /// Models' own spacing is allowed. Without it there is one space after each comma and colon and no other, so that all
  /// between two values is forced.
  bool is_spacing_free = false;
  /// If set, keys are bare, there are no spaces, and strings lie unescaped between two of this marker.
  std::string quote{};
};

/// The rules for the values of one schema. Both must outlive it. Functions give expressions.
class ValueRules {
 public:
  /// How a syntax that is not JSON writes an object's members.
  struct Members {
    std::function<std::string(std::string_view name)> spell;                      ///< a name, as text
    std::function<std::string(const std::string& key, std::size_t node)> member;  ///< `key` is an expression
    std::string separator;
  };

  ValueRules(Rules& rules, const Schema& schema, Notation notation);

  const Node& shapes(std::size_t node) const { return schema_.nodes()[node]; }
  std::string value(std::size_t node = 0);
  std::string value(const Shape& shape);

  /// Whether the shape's values are strings, which such syntaxes write with raw().
  static bool is_text(const Shape& shape);
  /// A string with no quotes or escapes, which the marker `end` closes.
  std::string raw(const Shape& text, const std::string& end);
  /// An object without its braces. Under Rigour::whole its members come in the schema's order, and otherwise in any.
  std::string members(const Shape& object, const Members& syntax);
  /// An array without its brackets. `item` is given each node.
  static std::string items(const Shape& array, const std::function<std::string(std::size_t)>& item,
                           const std::string& separator);

 private:
  std::string choice_of(const Node& node);
  std::string constant(const OrderedJson& given) const;
  std::string object(const Shape& shape);
  std::string bare_name(const Shape& object);
  std::string arrange(const Shape& object, const std::vector<std::string>& named, const std::string& other,
                      const std::string& separator);

  Rules& rules_;
  const Schema& schema_;
  Notation notation_;
  std::string space_, comma_, colon_;
  std::vector<std::string> names_;      ///< of each node's rule, once it has been asked for
  std::vector<std::size_t> undefined_;  ///< nodes with a name and no rule yet
  bool is_defining_ = false;
};

/// A whole grammar for JSON that matches the text of a schema. Throws as Schema does.
std::string schema_grammar(const std::string& schema, const std::string& field);

}  // namespace waste::grammar
