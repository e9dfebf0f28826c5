#pragma once

#include <memory>
#include <string>
#include <vector>

#include "grammar/shape.hpp"

namespace waste::grammar {

enum class Rigour {
  /// Every value of the result is valid, and a keyword that prevents that is an error.
  whole,
  /// Types, listed values, and the names of properties and which are required. Bounds, lengths, patterns and formats
  /// are left to the model, since enforcing one would cut or change a value that its reader might have refused.
  structure,
};

/// A JSON Schema, of any draft from 4 to 2020-12, as what a grammar can express. xgrammar has a converter of its own,
/// which drops some keywords and all that stand beside $ref, enum, allOf and anyOf, and so lets invalid values through.
class Schema {
 public:
  /// Throws ErrorCode::invalid_argument, with `field` and naming the keyword and its place, for a schema that is
  /// malformed, that cannot be enforced, or that no value satisfies.
  Schema(OrderedJson schema, Rigour rigour, const std::string& field);

  /// Node 0 is the whole. Every shape has a value.
  const std::vector<Node>& nodes() const { return nodes_; }
  Rigour rigour() const { return rigour_; }

 private:
  std::shared_ptr<const OrderedJson> document_;  ///< holds the constants
  Rigour rigour_;
  std::vector<Node> nodes_;
};

}  // namespace waste::grammar
