// tokenizer.json: the byte-level BPE of Granite, OLMoE, Qwen3 and SmolLM2. Any other part is refused by name.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "text/bpe_model.hpp"
#include "text/tokenizer_json_reader.hpp"

namespace waste::text {
namespace {

// Only known patterns are run, since a pattern can take exponential time. PCRE2's \s differs from the files' in U+180E.
constexpr std::string_view gpt2_pattern = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+)"
                                          R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";
constexpr std::string_view qwen_pattern_as_published =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\p{White_Space}\p{L}\p{N}]+[\r\n]*)"
    R"(|\p{White_Space}*[\r\n]+|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";

/// The files spell a printable Latin-1 byte as itself, and the other 68 as U+0100 onwards. This is the way back.
constexpr auto byte_of_letter = [] {
  std::array<int, 256 + 68> bytes{};
  std::size_t next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = printable ? byte : -1;
    if (!printable) bytes[next++] = byte;
  }
  return bytes;
}();

/// `letters` is valid UTF-8. One with a letter outside the alphabet stands for itself.
std::string bytes_of_letters(std::string_view letters) {
  std::string bytes;
  for (std::size_t at = 0; at < letters.size(); ++at) {
    std::size_t letter = static_cast<unsigned char>(letters[at]);
    if (letter >= 0xE0) return std::string(letters);
    if (letter >= 0xC0) letter = (letter & 0x1F) << 6 | (letters[++at] & 0x3F);
    if (letter >= byte_of_letter.size() || byte_of_letter[letter] < 0) return std::string(letters);
    bytes += static_cast<char>(byte_of_letter[letter]);
  }
  return bytes;
}

/// Null if `object` is not an object or lacks the key.
Json part_of(const Json& object, const char* key) { return object.contains(key) ? object[key] : Json(); }

class TokenizerBuilder {
 public:
  explicit TokenizerBuilder(std::string source) : source_(std::move(source)) {}

  BpeModel build(std::string_view text) {
    TokenizerLists lists;
    const Json root = read_tokenizer_json(text, source_, lists);
    check_model(part_of(root, "model"));
    add_normaliser(part_of(root, "normalizer"));
    add_pre_tokeniser(part_of(root, "pre_tokenizer"));
    if (!byte_level_) refuse("a pre_tokenizer that is not ByteLevel");
    check_post_processor(part_of(root, "post_processor"));
    add_lists(lists);
    for (const Json& token : part_of(root, "added_tokens")) add_token(token);
    return std::move(model_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail(ErrorCode::unsupported, "{} uses {}, which is not supported", source_, what);
  }
  [[noreturn]] void refuse(std::string_view key, const Json& value) const {
    constexpr std::size_t longest_quote = 160;
    refuse(fmt::format("{} {}", key, value.dump(-1, ' ', true).substr(0, longest_quote)));
  }

  void require_off(const Json& part, std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      const Json value = part_of(part, key);
      if (!value.is_null() && value != false && value != Json("") && value != 0) refuse(key, value);
    }
  }

  void check_model(const Json& model) const {
    if (!model.is_object()) fail(ErrorCode::bad_file, "{} has no model", source_);
    if (model.contains("type") && model["type"] != "BPE") refuse("the model", model["type"]);
    require_off(model,
                {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback", "ignore_merges"});
  }

  void add_normaliser(const Json& part) {
    const Json type = part_of(part, "type");
    if (type == "Sequence") {
      for (const Json& step : part_of(part, "normalizers")) add_normaliser(step);
    } else if (type == "NFC") {
      model_.normalises = true;
    } else if (!part.is_null()) {
      refuse("the normalizer", type);
    }
  }

  void add_pre_tokeniser(const Json& part) {
    constexpr std::size_t most_steps = 8;
    if (model_.splitters.size() > most_steps) refuse("a long sequence of pre_tokenizers");
    const Json type = part_of(part, "type");
    if (byte_level_) refuse("after ByteLevel the pre_tokenizer", type);
    if (type == "Sequence") {
      for (const Json& step : part_of(part, "pretokenizers")) add_pre_tokeniser(step);
    } else if (type == "ByteLevel") {
      require_off(part, {"add_prefix_space"});
      if (part_of(part, "use_regex") != false) model_.splitters.emplace_back(gpt2_pattern);
      byte_level_ = true;
    } else if (type == "Digits") {
      model_.splitters.emplace_back(part_of(part, "individual_digits") == true ? R"(\p{N}|\P{N}+)"
                                                                               : R"(\p{N}+|\P{N}+)");
    } else if (type == "Split") {
      add_split(part);
    } else {
      refuse("the pre_tokenizer", type);
    }
  }

  void add_split(const Json& part) {
    require_off(part, {"invert"});
    if (part_of(part, "behavior") != "Isolated") refuse("the Split behavior", part_of(part, "behavior"));
    const Json pattern = part_of(part, "pattern");
    if (part_of(pattern, "Regex") != std::string(qwen_pattern_as_published)) refuse("the Split pattern", pattern);
    model_.splitters.emplace_back(qwen_pattern);
  }

  /// Passes those that add no token to a single text.
  void check_post_processor(const Json& part) const {
    const Json type = part_of(part, "type");
    if (type == "Sequence") {
      for (const Json& step : part_of(part, "processors")) check_post_processor(step);
    } else if (type == "TemplateProcessing") {
      if (part_of(part, "single").size() != 1) refuse("a post_processor that adds tokens");
    } else if (!part.is_null() && type != "ByteLevel") {
      refuse("the post_processor", type);
    }
  }

  void add_lists(const TokenizerLists& lists) {
    if (lists.vocab.size() == 0) fail(ErrorCode::bad_file, "{} has no model.vocab", source_);
    for (std::size_t id = lists.vocab.size(); id-- > 0;) model_.tokens.set(id, bytes_of_letters(lists.vocab.bytes(id)));
    model_.tokens.index();

    auto& merges = model_.merges.emplace();
    merges.reserve(std::ranges::count(lists.merges, ' '));
    for (std::string_view rest = lists.merges; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(line.size() + 1);
      if (!line.empty()) merges.push_back(parse_merge(line, merges.size()));
    }
    // Of two merges for one pair, the later counts.
    std::ranges::sort(
        merges, [](const Merge& a, const Merge& b) { return a.pair != b.pair ? a.pair < b.pair : a.rank > b.rank; });
  }

  Merge parse_merge(std::string_view line, std::size_t rank) const {
    const std::size_t space = line.find(' ');
    const std::string left = bytes_of_letters(line.substr(0, space));
    const std::string right = space == std::string_view::npos ? "" : bytes_of_letters(line.substr(space + 1));
    const auto first = model_.tokens.find(left);
    const auto second = model_.tokens.find(right);
    const auto result = model_.tokens.find(left + right);
    if (!first || !second || !result) fail(ErrorCode::bad_file, "{}: merge {} is not in model.vocab", source_, rank);
    return {pair_key(*first, *second), static_cast<std::uint32_t>(rank), *result};
  }

  /// Qwen3's <think> and <tool_call> are not flagged as special, yet are markup. What tells them from OLMoE's runs of
  /// spaces, which are text, is that they bypass the normaliser.
  void add_token(const Json& token) {
    const Json id = part_of(token, "id");
    const Json content = part_of(token, "content");
    if (!id.is_number_unsigned() || id.get<std::size_t>() >= max_tokens || !content.is_string() ||
        content == Json("")) {
      fail(ErrorCode::bad_file, "{} has an added token without an id and a content", source_);
    }
    require_off(token, {"single_word", "lstrip", "rstrip"});
    const bool control = part_of(token, "special") == true || part_of(token, "normalized") == false;
    const auto& spelling = content.get_ref<const std::string&>();
    model_.tokens.set(id.get<std::size_t>(), spelling);
    (control ? model_.controls : model_.added).add(spelling, id.get<Token>());
  }

  std::string source_;
  BpeModel model_;
  bool byte_level_ = false;
};

}  // namespace

BpeModel parse_tokenizer_json(std::string_view json, const std::filesystem::path& file) {
  return TokenizerBuilder(file.string()).build(json);
}

}  // namespace waste::text
