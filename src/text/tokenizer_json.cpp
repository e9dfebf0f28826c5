// tokenizer.json: BPE over bytes, or over characters with bytes to fall back on.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/utf8.hpp"
#include "text/bpe_model.hpp"
#include "text/tokenizer_json_parts.hpp"
#include "text/tokenizer_json_reader.hpp"
#include "text/unicode.hpp"

namespace waste::text {
namespace {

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

/// `letters` is valid UTF-8. Nothing if one is outside the alphabet.
std::optional<std::string> bytes_of_letters(std::string_view letters) {
  std::string bytes;
  for (std::size_t at = 0; at < letters.size(); ++at) {
    std::size_t letter = static_cast<unsigned char>(letters[at]);
    if (letter >= 0xE0) return std::nullopt;
    if (letter >= 0xC0) letter = (letter & 0x1F) << 6 | (letters[++at] & 0x3F);
    if (letter >= byte_of_letter.size() || byte_of_letter[letter] < 0) return std::nullopt;
    bytes += static_cast<char>(byte_of_letter[letter]);
  }
  return bytes;
}

/// Whether an added token is markup, which a client's text must not make. The flag `special` is not enough: Qwen's
/// <think> lacks it, and DeepSeek's marker of the user's turn even passes the normaliser, like OLMoE's runs of spaces.
bool is_control_token(const Json& token, std::string_view spelling, std::string_view decoded) {
  if (part_of(token, "special") == true) return true;
  if (leading_space_bytes(decoded) == decoded.size()) return false;
  return part_of(token, "normalized") == false || spelling.starts_with('<') || spelling.starts_with('[') ||
         spelling.starts_with("\uFF5C");
}

class TokenizerBuilder {
 public:
  TokenizerBuilder(std::string_view text, std::string source)
      : source_(std::move(source)), root_(read_model(text)), parts_(root_, source_, model_) {}

  BpeModel build() {
    const Json& settings = part_of(root_, "model");
    parts_.require_off(settings, {"dropout", "continuing_subword_prefix", "end_of_word_suffix"});
    model_.takes_whole_pieces = part_of(settings, "ignore_merges") == true;
    lists_.vocab.index();
    add_vocab();
    for (const Json& token : part_of(root_, "added_tokens")) add_token(token);
    add_merges();
    if (!parts_.byte_level()) model_.spelled = std::move(lists_.vocab);
    add_bytes(settings);
    for (const Token token : model_.start_tokens) {
      if (model_.tokens.bytes(token).empty()) fail(ErrorCode::bad_file, "{} starts texts with an unknown id", source_);
    }
    return std::move(model_);
  }

 private:
  Json read_model(std::string_view text) {
    Json root = read_tokenizer_json(text, source_, lists_);
    const Json& model = part_of(root, "model");
    if (!model.is_object()) fail(ErrorCode::bad_file, "{} has no model", source_);
    if (model.contains("type") && model["type"] != "BPE") {
      fail(ErrorCode::unsupported, "{} uses the model {:.80}, which is not supported", source_, model["type"].dump());
    }
    if (lists_.vocab.size() == 0) fail(ErrorCode::bad_file, "{} has no model.vocab", source_);
    return root;
  }

  void add_vocab() {
    std::vector<std::size_t> foreign;
    for (std::size_t id = lists_.vocab.size(); id-- > 0;) {
      const std::string_view spelling = lists_.vocab.bytes(id);
      if (!parts_.byte_level()) {
        model_.tokens.set(id, parts_.decode(spelling));
      } else if (const auto bytes = bytes_of_letters(spelling)) {
        model_.tokens.set(id, *bytes);
      } else {
        foreign.push_back(id);
      }
    }
    if (parts_.byte_level()) model_.tokens.index();
    // These stand for themselves, and no piece spells them.
    for (const std::size_t id : foreign) model_.tokens.set(id, lists_.vocab.bytes(id));
  }

  void add_token(const Json& token) {
    const Json& id = part_of(token, "id");
    const Json& content = part_of(token, "content");
    if (!id.is_number_unsigned() || id.get<std::size_t>() >= max_tokens || !content.is_string() ||
        content == Json("")) {
      fail(ErrorCode::bad_file, "{} has an added token without an id and a content", source_);
    }
    parts_.require_off(token, {"single_word"});
    const auto& spelling = content.get_ref<const std::string&>();
    const bool raw = part_of(token, "normalized") == false;
    const std::string sought = raw ? spelling : model_.normaliser.apply({spelling}).bytes;
    const std::string decoded = parts_.byte_level() ? sought : parts_.decode(sought);
    const Spellings::Entry entry{.token = id.get<Token>(),
                                 .control = is_control_token(token, spelling, repair_utf8(decoded)),
                                 .strips_left = part_of(token, "lstrip") == true,
                                 .strips_right = part_of(token, "rstrip") == true};
    model_.tokens.set(entry.token, entry.control ? spelling : decoded);
    if (entry.control) model_.controls.add(spelling, entry);
    // NFC does not keep track of which bytes are markup, so control tokens are found before it.
    if (raw || (entry.control && model_.normaliser.composes())) {
      model_.added.add(spelling, entry);
    } else {
      model_.added_when_normal.add(sought, entry);
    }
  }

  void add_merges() {
    auto& merges = model_.merges.emplace();
    merges.reserve(std::ranges::count(lists_.merges, TokenizerLists::within_merge));
    std::uint32_t rank = 0;
    for (std::string_view rest = lists_.merges; !rest.empty();) {
      const std::string_view entry = rest.substr(0, rest.find(TokenizerLists::after_merge));
      rest.remove_prefix(entry.size() + 1);
      if (entry.empty()) continue;
      const Merge merge = parse_merge(entry, rank++);
      // Vocabularies that come from SentencePiece can merge text into a control token.
      if (!model_.controls.contains(merge.result)) merges.push_back(merge);
    }
    // Of two merges for one pair, the later counts.
    std::ranges::sort(
        merges, [](const Merge& a, const Merge& b) { return a.pair != b.pair ? a.pair < b.pair : a.rank > b.rank; });
  }

  Merge parse_merge(std::string_view entry, std::uint32_t rank) const {
    const std::size_t cut = entry.find(TokenizerLists::within_merge);
    const std::string_view left = entry.substr(0, cut);
    const std::string_view right = cut == std::string_view::npos ? "" : entry.substr(cut + 1);
    const auto first = lists_.vocab.find(left);
    const auto second = lists_.vocab.find(right);
    const auto result = lists_.vocab.find(std::string(left).append(right));
    if (!first || !second || !result) fail(ErrorCode::bad_file, "{}: merge {} is not in model.vocab", source_, rank);
    return {pair_key(*first, *second), rank, *result};
  }

  void add_bytes(const Json& settings) {
    const bool falls_back = part_of(settings, "byte_fallback") == true;
    if (model_.spelled && !falls_back) parts_.refuse("characters without byte_fallback");
    for (int value = 0; value < 256; ++value) {
      const auto byte = static_cast<char>(value);
      auto token = model_.spelled ? model_.find(fmt::format("<0x{:02X}>", value)) : std::nullopt;
      if (!token) token = model_.find({&byte, 1});
      model_.byte_tokens[value] = token.value_or(-1);
      const bool in_utf8 = value < 0xC0 || (value >= 0xC2 && value <= 0xF4);
      if (!token && in_utf8 && (falls_back || part_of(settings, "unk_token").is_string())) {
        parts_.refuse(fmt::format("byte_fallback or unk_token without a token for the byte {:#04x}", value));
      }
    }
  }

  std::string source_;
  TokenizerLists lists_;
  BpeModel model_;
  Json root_;
  TokenizerJsonParts parts_;
};

}  // namespace

BpeModel parse_tokenizer_json(std::string_view json, const std::filesystem::path& file) {
  return TokenizerBuilder(json, file.string()).build();
}

}  // namespace waste::text
