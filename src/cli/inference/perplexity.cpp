#include "cli/inference/perplexity.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "cli/input/text_pieces.hpp"
#include "support/fail.hpp"

namespace waste::cli {

TextScore score_text(const Engine& engine, std::string_view text, const Progress& progress,
                     const std::stop_token& stop) {
  const Tokenizer& tokenizer = engine.tokenizer();
  const std::size_t context = engine.plan().context;
  const std::size_t text_bytes = text.size();
  Session session(engine);
  TextScore score;
  const std::vector<Token> start = tokenizer.start_tokens();
  if (context <= start.size()) fail(ErrorCode::context_full, "the context leaves no room for text; raise --ctx");
  std::vector<Token> pending = start;
  for (std::size_t bytes_done = 0;;) {
    while (pending.size() < context && !text.empty()) {
      const std::vector<Token> tokens = tokenizer.encode(take_piece(text));
      pending.insert(pending.end(), tokens.begin(), tokens.end());
    }
    const auto window = std::span(pending).first(std::min(context, pending.size()));
    if (window.size() < std::max<std::size_t>(2, start.size() + 1)) break;

    const std::size_t window_bytes = tokenizer.decode(window.subspan(start.size())).size();
    const auto on_progress = [&](std::uint64_t done, std::uint64_t) {
      progress(bytes_done + window_bytes * done / window.size(), text_bytes);
    };
    const auto on_logits = [&](std::size_t position, std::span<const float> logits) {
      if (position + 1 < start.size()) return;
      score.loss -= logprob(logits, window[position + 1]);
      ++score.tokens;
    };
    session.prefill({.tokens = {window.begin(), window.end() - 1}}, {on_progress, on_logits}, stop);
    bytes_done += window_bytes;
    pending.erase(pending.begin() + std::ssize(start), pending.begin() + std::ssize(window));
  }
  progress(text_bytes, text_bytes);
  return score;
}

}  // namespace waste::cli
