#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/input/standard_input.hpp"
#include "cli/terminal/console.hpp"

namespace waste::cli {

/// A text made of an operand, each --file and standard input, in that order, with a blank line between them.
class TextInput {
 public:
  /// `name` is the operand's.
  void declare(Flags& flags, const std::string& name, const std::string& help);
  bool given() const { return argument_ || !files_.empty(); }

  /// Never empty. Throws UsageError for what is missing or is not text.
  std::string read(Console& console, const SizeCheck& check_size = {});

  StandardInput& standard_input() { return standard_input_; }

 private:
  std::string name_;
  std::optional<std::string> argument_;
  std::vector<std::string> files_;
  StandardInput standard_input_;
};

}  // namespace waste::cli
