#include "cli/input/token_ids.hpp"

#include <fmt/format.h>

#include <limits>

#include "cli/flags/flags.hpp"

namespace waste::cli {

std::vector<Token> parse_ids(std::string_view text) {
  constexpr std::string_view separators = ", \t\r\n[]";
  constexpr std::size_t longest_quoted = 40;
  std::vector<Token> ids;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(separators, at) - at);
    try {
      if (word.find_first_not_of("0123456789") != word.npos) throw UsageError("expected digits");
      ids.push_back(static_cast<Token>(parse_count(word, 0, std::numeric_limits<Token>::max())));
    } catch (const UsageError&) {
      throw UsageError(fmt::format("'{}' is not a token id", word.substr(0, longest_quoted)));
    }
    at += word.size();
  }
  if (ids.empty()) throw UsageError("expected token ids such as 1,2,3");
  return ids;
}

}  // namespace waste::cli
