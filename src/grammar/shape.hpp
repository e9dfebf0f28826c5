#pragma once
// A JSON Schema with its references and combinations worked out: nodes, each a choice of plain shapes.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "support/ordered_json.hpp"

namespace waste::grammar {

inline constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();

enum class Kind { null, boolean, integer, number, string, array, object, constant };

struct Bound {
  double value = 0;
  bool is_exclusive = false;
};

struct Property {
  std::string name;
  std::size_t node = 0;
  bool is_required = false;
};

/// Values of one kind. Other values are named by the number of their node.
struct Shape {
  Kind kind = Kind::null;
  const OrderedJson* constant = nullptr;

  Bound lower{-std::numeric_limits<double>::infinity()};
  Bound upper{std::numeric_limits<double>::infinity()};
  std::int64_t multiple = 1;  ///< of an integer

  std::size_t least = 0;  ///< characters, items or properties
  std::size_t most = unbounded;
  std::string pattern{};  ///< of a string, or of the names of an object's other properties
  std::string format{};
  std::string lark{};  ///< the grammar of a string whose format is "lark"

  std::vector<std::size_t> first_items{};
  std::vector<Property> properties{};
  std::size_t others = 0;       ///< the items after the first ones, or the properties that are not named
  bool writes_others = true;    ///< an object that names properties gets no others unless it asks for them
  std::size_t other_names = 0;  ///< strings

  /// The schema allows it only by saying nothing of its type, while it describes another.
  bool is_unmeant = false;
};

using Node = std::vector<Shape>;

/// False only if `value` cannot be of this shape.
bool may_hold(const Shape& shape, const OrderedJson& value);
/// Whether no value that is written for `ours` can be valid for `theirs`. False where that is not plain.
bool excludes(const std::vector<Node>& nodes, const Shape& ours, const Shape& theirs);
/// Rounds the bounds of an integer inwards, to multiples that a double holds exactly.
void round_bounds(Shape& integer);
/// Removes the shapes, optional properties and further items of which there is no finite value.
void remove_impossible(std::vector<Node>& nodes);

}  // namespace waste::grammar
