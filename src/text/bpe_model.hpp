#pragma once
// What a tokenizer file says, in one form for both kinds of file.

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/normaliser.hpp"
#include "text/spellings.hpp"
#include "text/splitter.hpp"
#include "text/token_table.hpp"

namespace waste::text {

struct RankRules;

struct Merge {
  std::uint64_t pair = 0;  ///< see pair_key()
  std::uint32_t rank = 0;
  Token result = 0;
};

inline std::uint64_t pair_key(Token left, Token right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

/// Writes spaces as `space`, and may start a piece with one.
struct Metaspace {
  enum class Prepend { never, first, always };  ///< `first`: only at the start of the whole text
  std::string space;
  Prepend prepend = Prepend::always;
};

using PreTokeniser = std::variant<Splitter, Metaspace>;

struct BpeModel {
  TokenTable tokens;                 ///< what each decodes to
  std::optional<std::size_t> ranks;  ///< tiktoken: the ordinary tokens, which come first
  Spellings controls;
  std::vector<Token> start_tokens;
  bool strips_first_space = false;  ///< in decoding a whole text

  // The steps before merging, in their order.
  bool cuts_long_runs = false;  ///< as Kimi's tokenizer does, which changes the ids
  Spellings added;              ///< control tokens, and text that bypasses merging, such as runs of spaces
  Normaliser normaliser;
  Spellings added_when_normal;
  std::vector<PreTokeniser> pre_tokenisers;

  /// SentencePiece's style: the tokens as the file spells them. Merging then starts from characters, and from bytes
  /// only where a character has no token.
  std::optional<TokenTable> spelled;
  std::array<Token, 256> byte_tokens{};  ///< negative for a byte that has none
  bool takes_whole_pieces = false;       ///< a piece that is a token is not merged
  /// Sorted by pair. tiktoken has no list: any two tokens that spell a third merge, with its id as their rank.
  std::optional<std::vector<Merge>> merges;

  /// The ordinary token that is spelled so in a piece.
  std::optional<Token> find(std::string_view spelling) const {
    const auto token = (spelled ? *spelled : tokens).find(spelling);
    return token && controls.contains(*token) ? std::nullopt : token;
  }
};

/// `specials` is read as the specials.json beside `ranks_file`, and may be empty.
BpeModel parse_tiktoken(std::string_view ranks, std::string_view specials, const std::filesystem::path& ranks_file,
                        const RankRules* rules);
BpeModel parse_tokenizer_json(std::string_view json, const std::filesystem::path& file);

}  // namespace waste::text
