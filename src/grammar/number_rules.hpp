#pragma once

#include <string>

#include "grammar/rules.hpp"
#include "grammar/shape.hpp"

namespace waste::grammar {

/// Why a shape cannot be enforced. The keyword is null if it can.
struct Complaint {
  const char* keyword = nullptr;
  std::string text{};
};

Complaint number_complaint(const Shape& number);
/// For an integer or a number against which there is no complaint.
std::string number_rule(Rules& rules, const Shape& number);

}  // namespace waste::grammar
