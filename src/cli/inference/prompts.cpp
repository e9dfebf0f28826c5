#include "cli/inference/prompts.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace waste::cli {

Prompt run_together(const Tokenizer& tokenizer, std::span<const Message> messages, bool is_markup) {
  Prompt prompt;
  const auto append = [&](const std::vector<Token>& tokens) {
    prompt.tokens.insert(prompt.tokens.end(), tokens.begin(), tokens.end());
  };
  for (const Message& message : messages) {
    for (const Image& image : message.images) {
      append(tokenizer.encode_image(image));
      prompt.images.push_back(image);
    }
    const std::size_t before = prompt.boundaries.empty() ? 0 : prompt.boundaries.back();
    const std::string text = message.role == "system" ? message.text + "\n\n" : message.text;
    append(is_markup ? tokenizer.encode_markup(text) : tokenizer.encode(text));
    if (prompt.tokens.size() > before) prompt.boundaries.push_back(prompt.tokens.size());
  }

  const std::vector<Token> start = tokenizer.start_tokens();
  if (prompt.tokens.size() >= start.size() && std::equal(start.begin(), start.end(), prompt.tokens.begin()))
    return prompt;
  prompt.tokens.insert(prompt.tokens.begin(), start.begin(), start.end());
  for (std::size_t& boundary : prompt.boundaries) boundary += start.size();
  return prompt;
}

Prompt continuing(const Tokenizer& tokenizer, const Prompt& computed, Prompt wanted) {
  const std::string computed_text = tokenizer.decode(computed.tokens);
  std::string text;
  std::size_t covered = 0;
  while (text.size() < computed_text.size() && covered < wanted.tokens.size()) {
    text += tokenizer.decode({&wanted.tokens[covered++], 1});
  }
  if (text != computed_text) return wanted;

  Prompt joined{computed.tokens, std::move(wanted.images), computed.boundaries, wanted.syntax};
  joined.tokens.insert(joined.tokens.end(), wanted.tokens.begin() + covered, wanted.tokens.end());
  for (const std::size_t boundary : wanted.boundaries) {
    if (boundary > covered) joined.boundaries.push_back(boundary - covered + computed.tokens.size());
  }
  return joined;
}

}  // namespace waste::cli
