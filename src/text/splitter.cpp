#include "text/splitter.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <string>

#include "support/fail.hpp"
#include "text/unicode.hpp"

namespace waste::text {
namespace {

std::string pcre2_message(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Splitter::Splitter(std::string_view pattern, Matches matches, bool inverted) : matches_(matches), inverted_(inverted) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), PCRE2_UTF | PCRE2_UCP, &error,
                            &offset, nullptr),
              pcre2_code_free);
  if (!code_) {
    fail(ErrorCode::unsupported, "what PCRE2 refuses ({}; 10.40 or later is needed)", pcre2_message(error));
  }
  std::uint32_t matches_nothing = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_nothing);
  if (matches_nothing != 0) fail(ErrorCode::unsupported, "a match of no characters");
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // where the system forbids it, matching is interpreted
}

bool Splitter::joins(bool after_match, bool is_match) const {
  return (matches_ == Matches::merged_with_previous && !after_match && is_match) ||
         (matches_ == Matches::merged_with_next && after_match && !is_match) ||
         (matches_ == Matches::contiguous && after_match == is_match);
}

void Splitter::split(std::string_view text, const std::function<void(std::string_view)>& on_piece) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!match || !limits) throw std::bad_alloc();
  // Published patterns go back over a run once or twice. One that does much more is stopped.
  pcre2_set_match_limit(limits.get(),
                        static_cast<std::uint32_t>(std::min<std::size_t>(1000 + 32 * text.size(), UINT32_MAX)));
  const auto older = with_older_characters(text);
  const auto* subject = reinterpret_cast<PCRE2_SPTR>(older ? older->data() : text.data());

  std::size_t piece_start = 0;
  std::size_t at = 0;
  bool after_match = false;
  const auto end_piece = [&] {
    if (at > piece_start && !(after_match && matches_ == Matches::removed))
      on_piece(text.substr(piece_start, at - piece_start));
    piece_start = at;
  };
  const auto advance = [&](std::size_t end, bool is_match) {
    if (end == at) return;
    if (!joins(after_match, is_match)) end_piece();
    at = end;
    after_match = is_match;
  };
  while (at < text.size()) {
    const int result =
        pcre2_match(code_.get(), subject, text.size(), at, PCRE2_NO_UTF_CHECK, match.get(), limits.get());
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) fail(ErrorCode::invalid_argument, "the text cannot be tokenized: {}", pcre2_message(result));
    const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());
    advance(found[0], inverted_);
    advance(found[1], !inverted_);
  }
  advance(text.size(), inverted_);
  end_piece();
}

}  // namespace waste::text
