#include "text/vocabulary.hpp"

#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/sizes.hpp"
#include "support/text_file.hpp"
#include "support/utf8.hpp"
#include "text/bpe_model.hpp"
#include "text/merger.hpp"
#include "text/unicode.hpp"

namespace waste::text {
namespace {

constexpr std::uint64_t max_vocabulary_bytes = 64 * mib;
constexpr std::uint64_t max_specials_bytes = mib;

/// One call's way through the steps of a BpeModel.
class Encoding {
 public:
  Encoding(const BpeModel& model, Mode mode, std::vector<Token>& tokens)
      : model_(model), mode_(mode), tokens_(tokens), merger_(model) {}

  void add(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t valid = valid_utf8_prefix(bytes);
      if (valid == 0) {
        merger_.merge(bytes.substr(0, 1), tokens_);
      } else if (model_.cuts_long_runs) {
        cut_long_runs(bytes.substr(0, valid), [&](std::string_view part) { add_part(part); });
      } else {
        add_part(bytes.substr(0, valid));
      }
      bytes.remove_prefix(std::max<std::size_t>(valid, 1));
    }
  }

 private:
  void add_part(std::string_view part) {
    if (mode_ == Mode::plain) return add_plain(part);
    model_.controls.split(part, [&](std::string_view text) { add_plain(text); }, appender());
  }

  void add_plain(std::string_view text) {
    std::string normal;
    if (model_.normalises) text = normal = to_nfc(text);
    model_.added.split(text, [&](std::string_view rest) { split(rest, 0); }, appender());
  }

  void split(std::string_view text, std::size_t step) {
    if (step == model_.splitters.size()) return merger_.merge(text, tokens_);
    model_.splitters[step].split(text, [&](std::string_view piece) { split(piece, step + 1); });
  }

  std::function<void(Token)> appender() {
    return [this](Token token) { tokens_.push_back(token); };
  }

  const BpeModel& model_;
  Mode mode_;
  std::vector<Token>& tokens_;
  Merger merger_;
};

}  // namespace

Vocabulary::Vocabulary(BpeModel model) {
  model.tokens.shrink();
  model_ = std::make_shared<const BpeModel>(std::move(model));
}

Vocabulary Vocabulary::load(const std::filesystem::path& container) {
  const auto file = vocabulary_file(container);
  if (!file) {
    fail(ErrorCode::unsupported, "{} has no tokenizer.model or tokenizer.json, so it takes token ids only",
         container.string());
  }
  const std::string text = decode_text(read_file(*file, max_vocabulary_bytes), file->string());
  if (file->extension() == ".json") return from_tokenizer_json(text, *file);
  const auto specials = container / "specials.json";
  std::error_code ignored;
  if (!std::filesystem::exists(specials, ignored)) return from_tiktoken(text, {}, *file);
  return from_tiktoken(text, decode_text(read_file(specials, max_specials_bytes), specials.string()), *file);
}

Vocabulary Vocabulary::from_tiktoken(std::string_view ranks, std::string_view specials,
                                     const std::filesystem::path& ranks_file) {
  return Vocabulary(parse_tiktoken(ranks, specials, ranks_file));
}

Vocabulary Vocabulary::from_tokenizer_json(std::string_view json, const std::filesystem::path& file) {
  return Vocabulary(parse_tokenizer_json(json, file));
}

void Vocabulary::encode(std::string_view text, Mode mode, std::vector<Token>& tokens) const {
  Encoding(*model_, mode, tokens).add(text);
}

std::string_view Vocabulary::bytes(Token token) const { return model_->tokens.bytes(static_cast<std::size_t>(token)); }

std::size_t Vocabulary::size() const { return model_->tokens.size(); }

std::optional<std::size_t> Vocabulary::ranks() const { return model_->ranks; }

std::size_t Vocabulary::longest_token_bytes() const { return model_->tokens.longest_bytes(); }

std::optional<Token> Vocabulary::control_token(std::string_view spelling) const {
  return model_->controls.find(spelling);
}

bool Vocabulary::is_control(Token token) const { return model_->controls.contains(token); }

void Vocabulary::split_markup(std::string_view markup, const std::function<void(std::string_view)>& on_text,
                              const std::function<void(Token)>& on_control) const {
  model_->controls.split(markup, on_text, on_control);
}

}  // namespace waste::text
