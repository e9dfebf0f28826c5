#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace waste::test {

/// One kind of file that the project parses itself.
struct FuzzTarget {
  std::string_view name;
  /// Parses `input` and uses the result. Throwing an Error is a clean refusal; anything else is a finding.
  void (*run)(std::string_view input);
  /// Inputs that run() accepts.
  std::vector<std::string> (*seeds)();
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace waste::test
