#include "chat/template_outline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/strings.hpp"

namespace waste::chat {
namespace {

constexpr std::string_view word_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::array<std::string_view, 14> text_changers{"bos_token", "eos_token",  "strftime_now", "tojson", "trim",
                                                         "strip",     "lstrip",     "rstrip",       "upper",  "lower",
                                                         "title",     "capitalize", "replace",      "indent"};

std::string_view take_front(std::string_view& text, std::size_t length) {
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(taken.size());
  return taken;
}

/// The content of the literal that `code` starts with.
std::string take_literal(std::string_view& code) {
  const char quote = take_front(code, 1).front();
  std::string content;
  while (!code.empty() && code.front() != quote) {
    const bool escaped = code.front() == '\\' && code.size() > 1;
    const char c = take_front(code, escaped ? 2 : 1).back();
    content += escaped && c == 'n' ? '\n' : escaped && c == 't' ? '\t' : c;
  }
  take_front(code, 1);
  return content;
}

struct Tag {
  std::vector<std::string> words;  ///< names and literals
  std::string outline;             ///< of the expression, if it is written
  bool strips_after = false;
};

/// Reads to the end of the tag. Literals that are keys or arguments are not written.
Tag take_tag(std::string_view& code, std::string_view closer, bool is_written) {
  Tag tag;
  std::vector<bool> hidden{false};  // by open bracket
  bool after_value = false;
  const auto mention = [&](std::string_view name) {
    const bool is_message = is_written && (name == "content" || name == "role");
    if (is_message || std::ranges::count(text_changers, name) > 0) tag.outline += fmt::format("{{{}}}", name);
  };
  while (!code.empty() && !code.starts_with(closer)) {
    const char c = code.front();
    tag.strips_after = c == '-';
    if (c == '"' || c == '\'') {
      const std::string& literal = tag.words.emplace_back(take_literal(code));
      hidden.back() ? mention(literal) : void(tag.outline += literal);
    } else if (word_characters.find(c) != std::string_view::npos) {
      mention(tag.words.emplace_back(take_front(code, code.find_first_not_of(word_characters))));
    } else {
      if (c == '!') tag.words.emplace_back("not");
      if (c == '(' || c == '[') hidden.push_back(hidden.back() || after_value);
      if ((c == ')' || c == ']') && hidden.size() > 1) hidden.pop_back();
      code.remove_prefix(1);
    }
    after_value = c == ')' || c == ']' || word_characters.find(c) != std::string_view::npos;
  }
  take_front(code, closer.size());
  return tag;
}

/// Follows the `if` statements, to tell whether a place can be reached.
class Branches {
 public:
  explicit Branches(const std::vector<std::string_view>& unset) : unset_(unset) {}

  bool reachable() const { return dead_.empty() || !dead_.back(); }

  void follow(const std::vector<std::string>& words) {
    const std::string_view keyword = words.empty() ? std::string_view() : words.front();
    if ((keyword == "elif" || keyword == "else" || keyword == "endif" || keyword == "endfor") && !dead_.empty()) {
      dead_.pop_back();
    }
    if (keyword != "if" && keyword != "elif" && keyword != "else" && keyword != "for") return;
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
    const bool is_conjunction = !has("not") && !has("or") && !has("none") && !has("undefined") && !has("false");
    dead_.push_back(!reachable() || (is_conjunction && std::ranges::any_of(unset_, has)));
  }

 private:
  const std::vector<std::string_view>& unset_;
  std::vector<bool> dead_;  ///< by open statement
};

std::size_t next_tag(std::string_view source) {
  std::size_t at = source.find('{');
  while (at < source.size() - 1 && std::string_view("{%#").find(source[at + 1]) == std::string_view::npos) {
    at = source.find('{', at + 1);
  }
  return at < source.size() - 1 ? at : source.size();
}

}  // namespace

/// White space is dropped as transformers has Jinja drop it: trim_blocks, lstrip_blocks, and the file's last newline.
std::string template_outline(std::string_view source, const std::vector<std::string_view>& unset) {
  if (source.ends_with('\n')) source.remove_suffix(1);
  std::string outline;
  Branches branches(unset);
  for (bool starts_line = true; !source.empty();) {
    std::string_view text = take_front(source, next_tag(source));
    const std::string_view opener = take_front(source, 2);
    const bool is_block = opener == "{%" || opener == "{#";
    const std::string_view unindented = text.substr(0, text.find_last_not_of(" \t") + 1);
    if (is_block && (unindented.empty() ? starts_line : unindented.ends_with('\n'))) text = unindented;
    if (source.starts_with('-')) text = text.substr(0, text.find_last_not_of(ascii_whitespace) + 1);
    if (branches.reachable()) outline += text;

    Tag tag;
    if (opener == "{#") {
      tag.strips_after = take_front(source, source.find("#}")).ends_with('-');
      take_front(source, 2);
    } else {
      tag = take_tag(source, is_block ? "%}" : "}}", !is_block);
    }
    if (is_block) branches.follow(tag.words);
    const bool writes = !is_block || (!tag.words.empty() && tag.words.front() == "set");
    if (writes && branches.reachable()) outline += tag.outline;
    starts_line = is_block && source.starts_with('\n');
    take_front(source, tag.strips_after ? source.find_first_not_of(ascii_whitespace) : starts_line ? 1 : 0);
  }
  return outline;
}

std::string_view unaccounted(std::string_view outline, const std::vector<std::string>& pieces) {
  while (true) {
    std::size_t longest = 0;
    for (const std::string& piece : pieces) longest = std::max(longest, outline.starts_with(piece) ? piece.size() : 0);
    if (longest == 0) return outline;
    outline.remove_prefix(longest);
  }
}

}  // namespace waste::chat
