#include "grammar/shape.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace waste::grammar {
namespace {

bool is_numeric(Kind kind) { return kind == Kind::integer || kind == Kind::number; }

bool leaves_nothing(const Bound& lower, const Bound& upper) {
  return lower.value > upper.value || (lower.value == upper.value && (lower.is_exclusive || upper.is_exclusive));
}

const Property* property_named(const Shape& object, const std::string& name) {
  const auto found = std::ranges::find(object.properties, name, &Property::name);
  return found == object.properties.end() ? nullptr : &*found;
}

bool excludes_within(const std::vector<Node>& nodes, const Shape& ours, const Shape& theirs, int depth) {
  if (ours.kind == Kind::constant) return !may_hold(theirs, *ours.constant);
  if (theirs.kind == Kind::constant) return !may_hold(ours, *theirs.constant);
  if (is_numeric(ours.kind) && is_numeric(theirs.kind)) {
    return leaves_nothing(ours.lower, theirs.upper) || leaves_nothing(theirs.lower, ours.upper);
  }
  if (ours.kind != theirs.kind || ours.least > theirs.most || theirs.least > ours.most) return true;
  if (ours.kind != Kind::object || depth == 0) return false;

  const auto tells_apart = [&](const Property& always) {
    const Property* named = property_named(theirs, always.name);
    if (!always.is_required || (named == nullptr && !theirs.pattern.empty())) return false;
    return std::ranges::all_of(nodes[always.node], [&](const Shape& our_value) {
      return std::ranges::all_of(nodes[named != nullptr ? named->node : theirs.others], [&](const Shape& their_value) {
        return excludes_within(nodes, our_value, their_value, depth - 1);
      });
    });
  };
  const auto is_never_written = [&](const Property& needed) {
    return needed.is_required && !ours.writes_others && property_named(ours, needed.name) == nullptr;
  };
  return std::ranges::any_of(theirs.properties, is_never_written) || std::ranges::any_of(ours.properties, tells_apart);
}

bool is_possible(const Shape& shape, const std::vector<bool>& node_is_possible) {
  if (shape.least > shape.most || leaves_nothing(shape.lower, shape.upper)) return false;
  if (shape.kind == Kind::array) {
    for (std::size_t i = 0; i < std::min(shape.least, shape.first_items.size()); ++i) {
      if (!node_is_possible[shape.first_items[i]]) return false;
    }
    return shape.least <= shape.first_items.size() || node_is_possible[shape.others];
  }
  if (shape.kind != Kind::object) return true;
  bool may_have_one = shape.writes_others && node_is_possible[shape.others] && node_is_possible[shape.other_names];
  for (const Property& property : shape.properties) {
    if (property.is_required && !node_is_possible[property.node]) return false;
    may_have_one = may_have_one || node_is_possible[property.node];
  }
  return shape.least == 0 || may_have_one;
}

}  // namespace

bool may_hold(const Shape& shape, const OrderedJson& value) {
  const auto fits = [&](std::size_t count) { return count >= shape.least && count <= shape.most; };
  switch (shape.kind) {
    case Kind::null:
      return value.is_null();
    case Kind::boolean:
      return value.is_boolean();
    case Kind::integer:
    case Kind::number: {
      if (!value.is_number()) return value.is_binary();  // an integer beyond 64 bits
      const Bound at{value.get<double>()};
      return !leaves_nothing(shape.lower, at) && !leaves_nothing(at, shape.upper) &&
             (shape.kind == Kind::number || std::fmod(at.value, static_cast<double>(shape.multiple)) == 0);
    }
    case Kind::string:
      return value.is_string() && fits(std::ranges::count_if(value.get_ref<const std::string&>(),
                                                             [](char byte) { return (byte & 0xC0) != 0x80; }));
    case Kind::array:
      return value.is_array() && fits(value.size());
    case Kind::object:
      return value.is_object() && fits(value.size());
    case Kind::constant:
      break;
  }
  // Order tells ordered objects apart, so only scalars are compared.
  return value.is_structured() ? value.type() == shape.constant->type() : value == *shape.constant;
}

bool excludes(const std::vector<Node>& nodes, const Shape& ours, const Shape& theirs) {
  constexpr int deepest_difference = 2;
  return excludes_within(nodes, ours, theirs, deepest_difference);
}

void round_bounds(Shape& integer) {
  constexpr double largest_exact = 0x1p53 - 1;
  const auto step = static_cast<double>(integer.multiple);
  const auto inwards = [&](Bound& bound, double sign) {
    if (std::isinf(bound.value)) return;
    const double from = std::max(sign * bound.value, -largest_exact);
    const double steps = bound.is_exclusive ? std::floor(from / step) + 1 : std::ceil(from / step);
    bound = {sign * steps * step};
  };
  inwards(integer.lower, 1);
  inwards(integer.upper, -1);
}

void remove_impossible(std::vector<Node>& nodes) {
  std::vector<bool> possible(nodes.size());
  const auto has_value = [&](const Shape& shape) { return is_possible(shape, possible); };
  // Children mostly come after their parents, so this takes few rounds.
  for (bool found_more = true; found_more;) {
    found_more = false;
    for (std::size_t after = nodes.size(); after > 0; --after) {
      if (possible[after - 1] || std::ranges::none_of(nodes[after - 1], has_value)) continue;
      possible[after - 1] = true;
      found_more = true;
    }
  }

  for (Node& node : nodes) {
    std::erase_if(node, [&](const Shape& shape) { return !has_value(shape); });
    for (Shape& shape : node) {
      if (shape.kind == Kind::object) {
        std::erase_if(shape.properties, [&](const Property& property) {
          // Or it could come back as one of the others.
          if (!possible[property.node]) shape.writes_others = false;
          return !possible[property.node];
        });
        shape.writes_others = shape.writes_others && possible[shape.others] && possible[shape.other_names];
      } else if (shape.kind == Kind::array) {
        const auto gap = std::ranges::find_if(shape.first_items, [&](std::size_t item) { return !possible[item]; });
        if (gap == shape.first_items.end() && possible[shape.others]) continue;
        shape.most = std::min<std::size_t>(shape.most, gap - shape.first_items.begin());
      }
    }
  }
}

}  // namespace waste::grammar
