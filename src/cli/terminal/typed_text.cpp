#include "cli/terminal/typed_text.hpp"

#include <algorithm>

#include "support/strings.hpp"

namespace waste::cli {
namespace {

constexpr std::string_view triple_quotes = R"(""")";

bool has_unpaired_quotes(std::string_view text) {
  bool unpaired = false;
  for (auto at = text.find(triple_quotes); at != text.npos; at = text.find(triple_quotes, at + triple_quotes.size())) {
    unpaired = !unpaired;
  }
  return unpaired;
}

}  // namespace

std::string_view command_word(std::string_view text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(ascii_whitespace));
  const bool is_word = word.starts_with('/') &&
                       ascii_lower(word).find_first_not_of("abcdefghijklmnopqrstuvwxyz?", 1) == std::string::npos;
  return is_word ? word : std::string_view();
}

QuotedBlock::QuotedBlock(std::string_view text) {
  text = trim(text);
  if (!command_word(text).empty())
    text.remove_prefix(std::min({text.find(triple_quotes), text.find('\n'), text.size()}));
  const std::string_view first_line = text.substr(0, text.find('\n'));
  open_ = unpaired_ = text.starts_with(triple_quotes) && has_unpaired_quotes(first_line);
  if (open_ && first_line.size() < text.size()) add_line(text.substr(first_line.size()));
}

void QuotedBlock::add_line(std::string_view line) {
  unpaired_ = unpaired_ != has_unpaired_quotes(line);
  open_ = unpaired_ || !trim(line).ends_with(triple_quotes);
}

std::optional<std::string_view> block_content(std::string_view text) {
  text = trim(text);
  const std::size_t marks = 2 * triple_quotes.size();
  if (text.size() < marks || !text.starts_with(triple_quotes) || !text.ends_with(triple_quotes)) return std::nullopt;
  text = text.substr(triple_quotes.size(), text.size() - marks);
  if (text.starts_with('\n')) text.remove_prefix(1);
  if (text.ends_with('\n')) text.remove_suffix(1);
  return text;
}

}  // namespace waste::cli
