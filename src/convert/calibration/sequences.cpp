#include "convert/calibration/sequences.hpp"

#include <algorithm>
#include <span>

#include "convert/calibration/built_in_text.hpp"
#include "support/sizes.hpp"
#include "waste/error.hpp"

namespace waste::convert {
namespace {

constexpr std::size_t longest_sequence = 512;
constexpr std::size_t most_calibration_tokens = 65536;
constexpr std::uint64_t activation_bytes = 1536 * mib;
/// Beyond these the built-in text costs more time than it wins.
constexpr std::size_t most_built_in_tokens = 10240;
constexpr std::size_t built_in_tokens_per_column = 10;

std::vector<Token> as_plain_text(std::string_view text, const text::Vocabulary& vocabulary) {
  std::vector<Token> tokens(vocabulary.start_tokens().begin(), vocabulary.start_tokens().end());
  vocabulary.encode(text, text::Mode::plain, tokens);
  return tokens;
}

std::vector<Token> encode_passage(const Conversation& passage, const text::Vocabulary& vocabulary,
                                  const chat::Format* format) {
  if (format != nullptr && passage.messages.size() > 1) {
    try {
      return format->prompt(passage).tokens;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a format without tools, say, gets the words alone
    }
  }
  std::string words;
  for (const Message& message : passage.messages) {
    words += message.text;
    for (const ToolCall& call : message.calls) words += call.arguments;
    words += "\n\n";
  }
  return as_plain_text(words, vocabulary);
}

}  // namespace

std::size_t calibration_capacity(const model::ModelSpec& spec, const model::Inventory& inventory) {
  const model::RoutedExperts experts = inventory.experts();
  // The stream and a sublayer's input; the experts' input in two forms, and their sum; one expert's own rows.
  const std::size_t floats = inventory.scratch.stream_width + inventory.scratch.choice_words + spec.hidden +
                             4 * experts.width + 4 * std::max(experts.intermediate, spec.hidden);
  return std::min<std::uint64_t>(most_calibration_tokens, activation_bytes / (floats * sizeof(float)));
}

Sequences calibration_sequences(std::string_view text, const text::Vocabulary& vocabulary, const chat::Format* format,
                                const model::ModelSpec& spec, const model::Inventory& inventory) {
  const std::size_t longest = std::min(longest_sequence, spec.trained_context > 0 ? spec.trained_context : SIZE_MAX);
  std::size_t room = calibration_capacity(spec, inventory);
  Sequences sequences;
  const auto add = [&](std::vector<Token> tokens) {
    std::erase_if(tokens, [&](Token token) { return static_cast<std::size_t>(token) >= spec.vocab; });
    tokens.resize(std::min({tokens.size(), longest, room}));
    room -= tokens.size();
    if (!tokens.empty()) sequences.push_back(std::move(tokens));
  };

  if (text.empty()) {
    room = std::min({room, most_built_in_tokens, built_in_tokens_per_column * spec.hidden});
    for (const Conversation& passage : built_in_text()) {
      if (room > 0) add(encode_passage(passage, vocabulary, format));
    }
    return sequences;
  }
  constexpr std::size_t most_bytes_per_token = 16;
  const std::span<const Token> start = vocabulary.start_tokens();
  std::vector<Token> all;
  vocabulary.encode(text.substr(0, room * most_bytes_per_token), text::Mode::plain, all);
  const std::size_t window = std::max(longest, start.size() + 1) - start.size();
  for (std::size_t first = 0; first < all.size() && room > 0; first += window) {
    const auto part = std::span(all).subspan(first, std::min(window, all.size() - first));
    std::vector<Token> tokens(start.begin(), start.end());
    tokens.insert(tokens.end(), part.begin(), part.end());
    add(std::move(tokens));
  }
  return sequences;
}

}  // namespace waste::convert
