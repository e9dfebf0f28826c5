#include "cli/input/context_limit.hpp"

#include "cli/input/text_pieces.hpp"
#include "support/context_advice.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

[[noreturn]] void refuse_as_too_long(const ContextLimit& limit) {
  fail(ErrorCode::context_full, "the text is longer than the context of {} tokens{}", limit.context,
       context_advice(limit.context, limit.trained_context));
}

}  // namespace

void ContextLimit::check_size(std::size_t bytes) const {
  if (bytes / tokenizer.longest_token_bytes() > context) refuse_as_too_long(*this);
}

void ContextLimit::check_text(std::string_view text, bool is_markup) const {
  constexpr std::size_t most_tokens_added_by_a_cut = 32;
  std::size_t tokens = 0;
  for (std::size_t allowed = context; !text.empty(); allowed += most_tokens_added_by_a_cut) {
    const std::string_view piece = take_piece(text);
    tokens += (is_markup ? tokenizer.encode_markup(piece) : tokenizer.encode(piece)).size();
    if (tokens > allowed + (text.empty() ? 0 : most_tokens_added_by_a_cut)) refuse_as_too_long(*this);
  }
}

}  // namespace waste::cli
