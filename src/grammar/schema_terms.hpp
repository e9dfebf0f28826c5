#pragma once
// Reading a schema's keywords, and following those that combine schemas.

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/ordered_json.hpp"

namespace waste::grammar {

/// Schemas that all apply to one value. They lie in one document.
using Terms = std::vector<const OrderedJson*>;

/// One way through the anyOf and oneOf of some terms. Of its own terms, only the keywords that combine nothing count.
struct Branch {
  Terms terms;
  /// Each schema with a oneOf on the way, and which of the list was taken.
  std::vector<std::pair<const OrderedJson*, std::size_t>> choices;
};

class SchemaDocument {
 public:
  SchemaDocument(const OrderedJson& root, std::string field) : root_(root), field_(std::move(field)) {}

  /// Throws an error such as: schema: "not" at #/properties/a cannot be enforced.
  [[noreturn]] void refuse(const OrderedJson& term, std::string_view keyword, std::string_view complaint) const;
  [[noreturn]] void refuse(std::string_view complaint) const;
  /// Counts work, and refuses a schema whose combinations multiply beyond reason.
  void spend(std::size_t work);

  std::vector<Branch> branches(const Terms& terms);

 private:
  const OrderedJson& referred_to(const OrderedJson& term) const;
  const OrderedJson& list(const OrderedJson& term, const char* keyword) const;

  const OrderedJson& root_;
  std::string field_;
  std::size_t work_ = 0;
};

}  // namespace waste::grammar
