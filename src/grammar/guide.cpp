#include "grammar/guide.hpp"

#include <algorithm>
#include <utility>

#include "grammar/rules.hpp"
#include "support/fail.hpp"
#include "text/logits.hpp"

namespace waste::grammar {
namespace {

/// Appends the tokens of a text that goes on from others. False, with none, if the tokenizer would change the text.
bool spell(const std::string& text, const text::Vocabulary& vocabulary, std::vector<Token>& tokens) {
  if (text.empty()) return true;
  // A tokenizer that puts a space before a whole text puts it before this new line.
  std::vector<Token> encoded;
  vocabulary.encode(fmt::format("{}{}", vocabulary.strips_first_space() ? "\n" : "", text), text::Mode::plain, encoded);
  std::string_view unspelt = text;
  auto first = encoded.end();
  for (; !unspelt.empty() && first != encoded.begin() && unspelt.ends_with(vocabulary.bytes(first[-1])); --first) {
    unspelt.remove_suffix(vocabulary.bytes(first[-1]).size());
  }
  if (unspelt.empty()) tokens.insert(tokens.end(), first, encoded.end());
  return unspelt.empty();
}

}  // namespace

Guide::Guide(const Compiler& compiler, std::size_t vocab, Constraint constraint, std::vector<Token> end_tokens,
             std::size_t max_reasoning_tokens)
    : vocabulary_(compiler.vocabulary()),
      constraint_(std::move(constraint)),
      end_tokens_(std::move(end_tokens)),
      matcher_(constraint_.ebnf.empty() ? nullptr : std::make_unique<Matcher>(compiler, vocab, constraint_.ebnf)),
      reasoning_left_(max_reasoning_tokens),
      is_in_thought_(constraint_.starts_in_thought) {
  if (matcher_ && !matcher_->accept(constraint_.written)) {
    fail(ErrorCode::invalid_argument, "the start of the reply does not fit its grammar");
  }
  if (is_in_thought_ && reasoning_left_ == 0) {
    close_thought();
  } else if (matcher_) {
    expect(matcher_->forced_text());
  }
}

bool Guide::is_end(Token token) const { return std::ranges::count(end_tokens_, token) > 0; }

bool Guide::accept(Token token) {
  const bool is_expected = !expected().empty() && expected().front() == token;
  if (is_closing_ && !is_expected) return false;
  if (!is_closing_ && is_end(token)) {
    if (!matcher_ || matcher_->is_whole()) return true;
    // The model has done with a thought, and still owes an answer.
    if (is_in_thought_) close_thought();
    return false;
  }
  if (matcher_ && !matcher_->accept(token)) {
    if (is_closing_) give_up_closing();
    return false;
  }

  if (is_in_thought_ && reasoning_left_ > 0) reasoning_left_ -= 1;
  if (!constraint_.thought_close.empty()) follow_thought(marked(token, vocabulary_));
  passed_ = is_expected ? passed_ + 1 : expected_.size();
  if (expected().empty()) is_closing_ = false;
  if (is_closing_) return true;
  if (is_in_thought_ && reasoning_left_ == 0) {
    close_thought();
  } else if (matcher_ && expected().empty()) {
    expect(matcher_->forced_text());
  }
  return true;
}

void Guide::follow_thought(const std::string& bytes) {
  recent_ += bytes;
  const std::string& marker = is_in_thought_ ? constraint_.thought_close : constraint_.thought_open;
  if (const std::size_t at = recent_.find(marker); !marker.empty() && at != std::string::npos) {
    is_in_thought_ = !is_in_thought_;
    recent_.erase(0, at + marker.size());
  }
  const std::size_t longest = std::max(constraint_.thought_open.size(), constraint_.thought_close.size());
  recent_.erase(0, recent_.size() - std::min(recent_.size(), longest));
}

void Guide::close_thought() {
  expect(constraint_.closing);
  is_closing_ = !expected_.empty();
}

/// The model was writing markup of its own, to which the grammar holds it.
void Guide::give_up_closing() {
  is_closing_ = false;
  expect(matcher_->forced_text());
}

void Guide::expect(const std::string& text) {
  expected_.clear();
  passed_ = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t mark = std::min(text.find(mark_begins, at), text.size());
    if (!spell(text.substr(at, mark - at), vocabulary_, expected_)) return;
    // Marks that begin alike leave part of one forced.
    const std::size_t end = text.find(mark_ends, mark);
    if (end == std::string::npos) return;
    expected_.push_back(std::stoi(text.substr(mark + 1, end - mark - 1)));
    at = end + 1;
  }
}

void Guide::mask(std::span<float> logits) {
  if (!matcher_) return;
  const std::span<std::uint32_t> allowed = matcher_->allowed_tokens();
  for (const Token end : end_tokens_) {
    if (end < 0 || static_cast<std::size_t>(end) >= logits.size()) continue;
    const std::uint32_t bit = 1U << (end % 32);
    allowed[end / 32] = matcher_->is_whole() ? allowed[end / 32] | bit : allowed[end / 32] & ~bit;
  }
  // An end token that was refused since knows_next() was last asked may have begun to close the thought.
  if (is_closing_) {
    const Token next = expected().front();
    const std::uint32_t bit = allowed[next / 32] & (1U << (next % 32));
    if (bit == 0) {
      give_up_closing();
    } else {
      std::ranges::fill(allowed, 0);
      allowed[next / 32] = bit;
    }
  }
  if (!text::apply_mask(allowed, logits)) {
    fail(ErrorCode::unsupported, "this model's vocabulary has no token for what the schema needs next");
  }
}

}  // namespace waste::grammar
