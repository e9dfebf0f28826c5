#pragma once
// The orders in which an object's members may come.

#include <cstddef>
#include <string>
#include <vector>

#include "grammar/rules.hpp"

namespace waste::grammar {

/// Its strings are expressions.
struct MemberList {
  struct Named {
    std::string rule;
    bool is_required = false;
  };

  std::string separator;
  bool may_be_empty = true;  ///< where none is required
  std::vector<Named> named{};
  std::string other{};  ///< empty if there are no others
  std::size_t most_others = 0;
};

/// The named members in their order, then the others.
std::string in_order(Rules& rules, const MemberList& members);
/// For a model that has not been told of an order, and would lose a member that it had put off. It takes a rule for
/// each subset of the members that are kept count of, so in a large object an optional one may come twice, and with
/// many required ones it is in_order().
std::string in_any_order(Rules& rules, const MemberList& members);

}  // namespace waste::grammar
