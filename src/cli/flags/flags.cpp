#include "cli/flags/flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "support/sizes.hpp"
#include "support/utf8.hpp"

namespace waste::cli {

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  bool is_whole = error == std::errc{} && end == text.data() + text.size();
  if (!text.empty() && std::string_view("kKmM").find(text.back()) != std::string_view::npos) {
    const std::optional<std::uint64_t> multiplied = parse_size(text);
    is_whole = multiplied.has_value();
    value = multiplied.value_or(0);
  }
  if (!is_whole || value < least || value > most) {
    throw UsageError(fmt::format("expected a whole number from {} to {}", least, most));
  }
  return value;
}

double parse_number(std::string_view text, double least, double most) {
  // from_chars for floating point is missing from Apple's library, and the command never changes its numeric locale.
  const std::string terminated(text);
  char* end = nullptr;
  const double value = std::strtod(terminated.c_str(), &end);
  if (text.empty() || *end != '\0' || std::isnan(value) || value < least || value > most) {
    throw UsageError(fmt::format("expected a number from {} to {}", least, most));
  }
  return value;
}

std::uint64_t parse_bytes(std::string_view text) {
  if (const auto bytes = parse_size(text)) return *bytes;
  throw UsageError("expected a size such as 8G, 512MB or 1.5GiB");
}

void require_utf8_argument(std::string_view name, std::string_view text) {
  const std::size_t valid = valid_utf8_prefix(text);
  if (valid == text.size()) return;
  throw UsageError(fmt::format("{} is not valid UTF-8 (byte {} is 0x{:02X}); set the terminal to UTF-8, or use iconv",
                               name, valid + 1, static_cast<unsigned char>(text[valid])));
}

Flag& Flags::add(std::string name, std::string value, std::string help, Setter set) {
  std::erase_if(flags_, [&](const Flag& flag) { return flag.name == name; });
  flags_.push_back({std::move(name), std::move(value), std::move(help), std::move(set), "", group_});
  return flags_.back();
}

Flag& Flags::add_switch(std::string name, std::string help, bool& target) {
  return add(std::move(name), "", std::move(help), [&target](const std::string&) { target = true; });
}

Flag& Flags::add_count(std::string name, std::string help, std::size_t& target, std::size_t least, std::size_t most) {
  if (target != 0 && target <= most) help += fmt::format(" (default {})", target);  // a larger one means no limit
  return add(std::move(name), "N", std::move(help),
             [&target, least, most](const std::string& text) { target = parse_count(text, least, most); });
}

Flag& Flags::add_number(std::string name, std::string help, float& target, double least, double most) {
  help += fmt::format(" (default {})", target);
  return add(std::move(name), "F", std::move(help), [&target, least, most](const std::string& text) {
    target = static_cast<float>(parse_number(text, least, most));
  });
}

Flag& Flags::add_size(std::string name, std::string help, std::uint64_t& target) {
  if (target != 0) help += fmt::format(" (default {})", format_size(target));
  return add(std::move(name), "SIZE", std::move(help),
             [&target](const std::string& text) { target = parse_bytes(text); });
}

Flag& Flags::add_output(std::string name, std::string help, std::filesystem::path& target) {
  Flag& flag = add(std::move(name), "FILE", std::move(help), [&target](const std::string& text) {
    if (text.empty()) throw UsageError("expected a file's name");
    target = text == "-" ? "/dev/stdout" : text;
  });
  flag.role = Flag::Role::output;
  return flag;
}

Flag* Flags::find(std::string_view name) {
  const auto found = std::ranges::find_if(flags_, [&](const Flag& flag) {
    return flag.name == name || (!flag.short_name.empty() && flag.short_name == name);
  });
  return found == flags_.end() ? nullptr : &*found;
}

Operand* Flags::find_operand(std::string_view name) {
  const auto found = std::ranges::find(operands_, name, &Operand::name);
  return found == operands_.end() ? nullptr : &*found;
}

bool Flags::given(const std::string& name) const {
  const Flag* flag = find(name);
  return given_.contains(name) || (flag != nullptr && flag->from != Flag::From::nowhere);
}

bool Flags::typed(std::string_view name) const {
  const Flag* flag = find(name);
  return flag != nullptr && flag->from == Flag::From::command_line;
}

}  // namespace waste::cli
