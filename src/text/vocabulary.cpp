#include "text/vocabulary.hpp"

#include <algorithm>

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
  Encoding(const BpeModel& model, std::vector<Token>& tokens) : model_(model), tokens_(tokens), merger_(model) {}

  void add(MarkedText text) {
    start_ = text.bytes.data();
    while (!text.bytes.empty()) {
      const std::size_t valid = valid_utf8_prefix(text.bytes);
      if (valid == 0) {
        merger_.merge(text.bytes.substr(0, 1), tokens_);
      } else if (model_.cuts_long_runs) {
        cut_long_runs(text.bytes.substr(0, valid), [&](std::string_view part) {
          add_part(text.substr(part.data() - text.bytes.data(), part.size()));
        });
      } else {
        add_part(text.substr(0, valid));
      }
      text = text.substr(std::max<std::size_t>(valid, 1));
    }
  }

 private:
  void add_part(MarkedText part) {
    model_.added.split(part, [&](MarkedText text) { normalise(text); }, appender());
  }

  void normalise(MarkedText text) {
    const bool first = text.bytes.data() == start_;
    if (!model_.added_when_normal.has_controls()) text.marks = {};
    Normaliser::Result normal;
    if (!model_.normaliser.steps.empty()) {
      normal = model_.normaliser.apply(text);
      text = {normal.bytes, normal.marks};
    }
    model_.added_when_normal.split(
        text, [&](MarkedText rest) { split(rest.bytes, 0, first && rest.bytes.data() == text.bytes.data()); },
        appender());
  }

  /// `first`: nothing comes before `text`.
  void split(std::string_view text, std::size_t step, bool first) {
    if (step == model_.pre_tokenisers.size()) return merger_.merge(text, tokens_);
    if (const auto* splitter = std::get_if<Splitter>(&model_.pre_tokenisers[step])) {
      return splitter->split(
          text, [&](std::string_view piece) { split(piece, step + 1, first && piece.data() == text.data()); });
    }
    const auto& [space, prepend] = std::get<Metaspace>(model_.pre_tokenisers[step]);
    const bool wanted = prepend == Metaspace::Prepend::always || (prepend == Metaspace::Prepend::first && first);
    std::string spelled = wanted && !text.starts_with(' ') && !text.starts_with(space) ? space : "";
    for (const char& byte : text) spelled += byte == ' ' ? std::string_view(space) : std::string_view(&byte, 1);
    split(spelled, step + 1, first);
  }

  std::function<void(Token)> appender() {
    return [this](Token token) { tokens_.push_back(token); };
  }

  const BpeModel& model_;
  const char* start_ = nullptr;
  std::vector<Token>& tokens_;
  Merger merger_;
};

}  // namespace

Vocabulary::Vocabulary(BpeModel model) {
  model.tokens.shrink();
  if (model.spelled) model.spelled->shrink();
  model_ = std::make_shared<const BpeModel>(std::move(model));
}

Vocabulary Vocabulary::load(const std::filesystem::path& container, const RankRules* rules) {
  const auto file = vocabulary_file(container);
  if (!file) {
    fail(ErrorCode::unsupported, "{} has no tokenizer.model or tokenizer.json, so it takes token ids only",
         container.string());
  }
  const std::string text = decode_text(read_file(*file, max_vocabulary_bytes), file->string());
  if (file->extension() == ".json") return from_tokenizer_json(text, *file);
  const auto specials = container / "specials.json";
  std::error_code ignored;
  if (!std::filesystem::exists(specials, ignored)) return from_tiktoken(text, {}, *file, rules);
  return from_tiktoken(text, decode_text(read_file(specials, max_specials_bytes), specials.string()), *file, rules);
}

Vocabulary Vocabulary::from_tiktoken(std::string_view ranks, std::string_view specials,
                                     const std::filesystem::path& ranks_file, const RankRules* rules) {
  return Vocabulary(parse_tiktoken(ranks, specials, ranks_file, rules));
}

Vocabulary Vocabulary::from_tokenizer_json(std::string_view json, const std::filesystem::path& file) {
  return Vocabulary(parse_tokenizer_json(json, file));
}

void Vocabulary::encode(std::string_view text, Mode mode, std::vector<Token>& tokens) const {
  const std::string marks(mode == Mode::markup ? text.size() : 0, MarkedText::markup);
  Encoding(*model_, tokens).add({text, marks});
}

void Vocabulary::encode(std::span<const Segment> segments, std::vector<Token>& tokens) const {
  std::string bytes;
  std::string marks;
  for (const auto& [text, mode] : segments) {
    bytes += text;
    marks.append(text.size(), mode == Mode::markup ? MarkedText::markup : MarkedText::plain);
  }
  Encoding(*model_, tokens).add({bytes, marks});
}

std::span<const Token> Vocabulary::start_tokens() const { return model_->start_tokens; }

bool Vocabulary::strips_first_space() const { return model_->strips_first_space; }

std::string_view Vocabulary::bytes(Token token) const { return model_->tokens.bytes(static_cast<std::size_t>(token)); }

std::size_t Vocabulary::size() const { return model_->tokens.size(); }

std::optional<std::size_t> Vocabulary::ranks() const { return model_->ranks; }

std::size_t Vocabulary::longest_token_bytes() const {
  return std::max(model_->tokens.longest_bytes(), model_->spelled ? model_->spelled->longest_bytes() : 0);
}

std::optional<Token> Vocabulary::control_token(std::string_view spelling) const {
  return model_->controls.find(spelling);
}

bool Vocabulary::is_control(Token token) const { return model_->controls.contains(token); }

void Vocabulary::split_markup(std::string_view markup, const std::function<void(std::string_view)>& on_text,
                              const std::function<void(Token)>& on_control) const {
  const std::string marks(markup.size(), MarkedText::markup);
  model_->controls.split({markup, marks}, [&](MarkedText text) { on_text(text.bytes); }, on_control);
}

}  // namespace waste::text
