#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "text/vocabulary_files.hpp"
#include "waste/tokenizer.hpp"

namespace waste::text {

struct BpeModel;

enum class Mode {
  plain,   ///< text stays text
  markup,  ///< spellings of control tokens become those tokens
};

struct Segment {
  std::string_view text;
  Mode mode = Mode::plain;
};

/// For a file of ranks that was made from a tokenizer.json: what it no longer says.
struct RankRules {
  std::string_view pattern;  ///< of its one Split, as that file has it
  bool composes = false;     ///< by NFC
};

/// A BPE tokenizer. Immutable and cheap to copy. Errors name the file.
class Vocabulary {
 public:
  /// Throws if the container has no vocabulary. Ranks are read as Kimi's unless there are `rules`.
  static Vocabulary load(const std::filesystem::path& container, const RankRules* rules = nullptr);
  /// From the bytes of tokenizer.model, and of specials.json or nothing.
  static Vocabulary from_tiktoken(std::string_view ranks, std::string_view specials,
                                  const std::filesystem::path& ranks_file = "tokenizer.model",
                                  const RankRules* rules = nullptr);
  static Vocabulary from_tokenizer_json(std::string_view json, const std::filesystem::path& file = "tokenizer.json");

  /// Appends to `tokens`. Bytes that are not UTF-8 are encoded one by one, so decoding gives them back.
  void encode(std::string_view text, Mode mode, std::vector<Token>& tokens) const;
  /// The segments as one text, in which a spelling is a control token only if all of it is markup. Encoding them one by
  /// one can differ: words merge across segments, and some tokenizers mark the text's start or swallow white space.
  void encode(std::span<const Segment> segments, std::vector<Token>& tokens) const;
  /// What the model expects before a text that no chat template made: a beginning token, or nothing. encode() never
  /// adds it, since templates write it themselves.
  std::span<const Token> start_tokens() const;

  /// Empty for an id that has no token: models pad their vocabularies.
  std::string_view bytes(Token token) const;
  /// Whether the bytes of a whole text start with a space that is not part of it, as with Mixtral.
  bool strips_first_space() const;
  /// One more than the largest id.
  std::size_t size() const;
  /// The ordinary tokens of a tiktoken file, which come before its control tokens.
  std::optional<std::size_t> ranks() const;
  std::size_t longest_token_bytes() const;

  std::optional<Token> control_token(std::string_view spelling) const;
  bool is_control(Token token) const;
  /// Passes on the control tokens that `markup` spells, and the text around them.
  void split_markup(std::string_view markup, const std::function<void(std::string_view)>& on_text,
                    const std::function<void(Token)>& on_control) const;

 private:
  explicit Vocabulary(BpeModel model);
  std::shared_ptr<const BpeModel> model_;
};

}  // namespace waste::text
