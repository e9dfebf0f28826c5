#include "grammar/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xgrammar/compiler.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "grammar/shape.hpp"
#include "support/sizes.hpp"
#include "support/strings.hpp"
#include "waste/error.hpp"

namespace waste::grammar {
namespace {

constexpr std::size_t largest_grammar_bytes = 512 * kib;

std::string or_empty(const std::string& expression) { return expression.empty() ? "\"\"" : expression; }

}  // namespace

std::string marked(Token token, const text::Vocabulary& vocabulary) {
  if (!vocabulary.is_control(token)) return std::string(vocabulary.bytes(token));
  return fmt::format("{}{}{}", mark_begins, token, mark_ends);
}

std::string marked(std::string_view markup, const text::Vocabulary& vocabulary) {
  std::string text;
  vocabulary.split_markup(
      markup, [&](std::string_view plain) { text += plain; }, [&](Token token) { text += marked(token, vocabulary); });
  return text;
}

std::string unescaped(std::string_view text) {
  if (text.find(mark_begins) == text.npos) return std::string(text);
  throw Error(ErrorCode::invalid_argument,
              "tools: a name or a listed value holds U+0001, which this model's calls cannot", "tools");
}

std::string literal(std::string_view text) {
  if (text.empty()) return {};
  std::string quoted = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') quoted += '\\';
    if (static_cast<unsigned char>(byte) < ' ') {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      quoted += byte;
    }
  }
  return quoted += '"';
}

std::string sequence(const std::vector<std::string>& parts) {
  std::string joined;
  for (const std::string& part : parts) {
    if (!joined.empty() && !part.empty()) joined += ' ';
    joined += part;
  }
  return joined;
}

std::string one_of(const std::vector<std::string>& choices) {
  if (choices.size() == 1) return choices[0];
  std::vector<std::string> each(choices.size());
  std::ranges::transform(choices, each.begin(), or_empty);
  return fmt::format("({})", fmt::join(each, " | "));
}

std::string maybe(const std::string& expression) { return repeated(expression, 0, 1); }

std::string repeated(const std::string& expression, std::size_t least, std::size_t most) {
  if (expression.empty() || most == 0) return {};
  if (least == 0 && (most == 1 || most == unbounded)) return fmt::format("({}){}", expression, most == 1 ? '?' : '*');
  if (most == unbounded) return fmt::format("({}){{{},}}", expression, least);
  return fmt::format("({}){{{},{}}}", expression, least, most);
}

std::string Rules::add(const std::string& expression) {
  const auto [place, is_new] = names_.try_emplace(expression);
  if (is_new) {
    place->second = reserve();
    define(place->second, expression);
  }
  return place->second;
}

std::string Rules::add_recursive(const std::string& expression) {
  const auto [place, is_new] = names_.try_emplace(expression);
  if (is_new) {
    place->second = reserve();
    define(place->second, replace_all(expression, "SELF", place->second));
  }
  return place->second;
}

std::string Rules::reserve() {
  count_ += 1;
  return fmt::format("r{}", count_);
}

void Rules::define(const std::string& name, const std::string& expression) {
  if (text_.size() <= largest_grammar_bytes) text_ += fmt::format("{} ::= {}\n", name, or_empty(expression));
}

std::string Rules::converted(const std::string& schema) {
  const auto [place, is_new] = names_.try_emplace(schema);
  if (!is_new) return place->second;
  place->second = fmt::format("{}n", reserve());
  if (text_.size() > largest_grammar_bytes) return place->second;
  std::istringstream lines(xgrammar::Grammar::FromJSONSchema(schema).ToString());
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("root")) text_ += fmt::format("{}\n", replace_all(line, "root", place->second));
  }
  return place->second;
}

std::string Rules::text_with(const std::vector<std::pair<std::string, std::string>>& openings, bool goes_on,
                             const std::vector<std::string>& barred) {
  std::string arguments;
  for (const auto& [marker, then] : openings) arguments += fmt::format("({}, {}), ", literal(marker), add(then));
  std::string excluded;
  for (const std::string& marker : barred) {
    if (!marker.empty()) excluded += fmt::format("{}, ", literal(marker));
  }
  return add(fmt::format("TagDispatch({}loop_after_dispatch={}, excludes=({}))", arguments, goes_on, excluded));
}

std::string Rules::space() { return add(R"("" | " " | "\n" "\n"? [ \t]{0,24})"); }

std::string Rules::finish(const std::string& root, const std::string& field) {
  define("root", root);
  if (text_.size() > largest_grammar_bytes) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{}: its grammar is over {}; use fewer \"properties\" and \"enum\" values", field,
                            format_size(largest_grammar_bytes)),
                field);
  }
  return std::move(text_);
}

std::string objection_to(const std::string& ebnf) try {
  const xgrammar::TokenizerInfo no_tokens(std::vector<std::string>{});
  xgrammar::GrammarCompiler(no_tokens, 1, false, -1, true).CompileGrammar(ebnf);
  return {};
} catch (const std::runtime_error& error) {
  return std::string(trim(error.what()));
}

}  // namespace waste::grammar
