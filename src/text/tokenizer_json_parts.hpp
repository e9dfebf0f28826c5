#pragma once
// The parts of a tokenizer.json around its model. Any that is not implemented is refused by name.

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"
#include "text/bpe_model.hpp"

namespace waste::text {

/// Null if `object` is not an object or lacks the key.
const Json& part_of(const Json& object, const char* key);

class TokenizerJsonParts {
 public:
  /// Puts the normalizer, pre_tokenizer, post_processor and decoder of `root` into `model`. Errors name `source`.
  TokenizerJsonParts(const Json& root, const std::string& source, BpeModel& model);

  /// Whether tokens are spelled in the alphabet of bytes, rather than in characters.
  bool byte_level() const { return byte_level_; }
  /// What the decoder makes of a token that is spelled in characters.
  std::string decode(std::string_view spelling) const;

  [[noreturn]] void refuse(std::string_view what) const;
  [[noreturn]] void refuse(std::string_view key, const Json& value) const;
  void require_off(const Json& part, std::initializer_list<const char*> keys) const;

 private:
  /// `part`, or what it holds if it is a Sequence.
  std::vector<const Json*> steps_of(const Json& part, const char* list_key) const;
  const std::string& short_text(const Json& part, const char* key) const;
  Normaliser::Step replacement(const Json& part) const;
  Metaspace metaspace(const Json& part) const;
  void add_normaliser(const Json& part);
  void add_pre_tokeniser(const Json& part);
  void add_split(const Json& part);
  void add_post_processor(const Json& part);
  void add_decoder(const Json& part);

  const std::string& source_;
  BpeModel& model_;
  bool byte_level_ = false;
  Normaliser decoder_;
  bool decodes_bytes_ = false;
  bool fused_ = false;
};

}  // namespace waste::text
