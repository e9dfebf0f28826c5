#include "cli/input/text_input.hpp"

#include <fmt/format.h>

#include <utility>

namespace waste::cli {
namespace {

std::string without_last_newlines(std::string text) {
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

}  // namespace

void TextInput::declare(Flags& flags, const std::string& name, const std::string& help) {
  name_ = name;
  flags.add_operand(name, help + ". Each --file, and then what is piped in, is added to it", argument_, false);
  flags.add("--file", "FILE", fmt::format("Add this file to {}; - is standard input; repeatable", name),
            [this](const std::string& file) { files_.push_back(file); });
  standard_input_.declare(flags);
}

std::string TextInput::read(Console& console, const SizeCheck& check_size) {
  std::string text;
  const auto add = [&](std::string part) {
    if (text.empty()) {
      text = std::move(part);
    } else if (!part.empty()) {
      text.append("\n\n").append(part);
    }
  };
  const SizeCheck check_total = [&](std::size_t bytes) {
    if (check_size) check_size(text.size() + bytes);
  };
  const auto add_file = [&](const std::string& file) {
    std::string part = without_last_newlines(standard_input_.read_named(file, check_total, console));
    if (part.empty()) throw UsageError(fmt::format("{} is empty", file == "-" ? "standard input" : file));
    add(std::move(part));
  };

  if (argument_ == "-") {
    add_file("-");
  } else if (argument_) {
    require_utf8_argument(name_, *argument_);
    add(*argument_);
  }
  for (const std::string& file : files_) add_file(file);
  add(without_last_newlines(standard_input_.read_offered(!given(), check_total, console)));
  if (text.empty()) {
    throw UsageError(fmt::format("{} is missing or empty; give it as an argument, with --file or by a pipe", name_));
  }
  return text;
}

}  // namespace waste::cli
