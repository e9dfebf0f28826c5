#include "chat/turn_format.hpp"

#include <algorithm>

#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

/// The prefixes that have no control token, and so could be imitated.
Encoding with_text_markers(Encoding encoding, const TurnMarkup& markup, const text::Vocabulary& vocabulary) {
  for (const std::string* prefix :
       {&markup.system.prefix, &markup.user.prefix, &markup.assistant.prefix, &markup.open}) {
    bool has_control = false;
    vocabulary.split_markup(*prefix, [](std::string_view) {}, [&](Token) { has_control = true; });
    if (!has_control && !trim(*prefix).empty()) encoding.text_markers.emplace_back(trim(*prefix));
  }
  return encoding;
}

class TurnFormat final : public Format {
 public:
  TurnFormat(const text::Vocabulary& vocabulary, std::string name, TurnMarkup markup, Encoding encoding)
      : Format(vocabulary, {std::move(name)}, with_text_markers(std::move(encoding), markup, vocabulary)),
        markup_(std::move(markup)) {
    if (markup_.open.empty()) markup_.open = markup_.assistant.prefix;
    vocabulary.split_markup(
        markup_.assistant.suffix, [](std::string_view) {},
        [&](Token token) {
          if (syntax_.end_tokens.empty()) syntax_.end_tokens.push_back(token);
        });
    if (syntax_.end_tokens.empty()) syntax_.end_text = markup_.assistant.suffix;
  }

  ReplySyntax reply_syntax(const Conversation&) const override { return syntax_; }

 private:
  void write(const Conversation& conversation, Transcript& out) const override {
    for (const Message& turn : conversation.messages) {
      const bool is_blank =
          std::ranges::all_of(turn.parts, [](const Part& part) { return part.text.empty() && !part.image; });
      if (role_of(turn) != Role::system || !is_blank) write_turn(turn, out);
    }
    if (conversation.wants_reply) out.markup(markup_.open);
  }

  void write_turn(const Message& turn, Transcript& out) const {
    const auto& [prefix, suffix] = role_of(turn) == Role::system ? markup_.system
                                   : role_of(turn) == Role::user ? markup_.user
                                                                 : markup_.assistant;
    out.markup(prefix);
    for (const Part& part : turn.parts) {
      if (part.image) out.image(*part.image);
    }
    if (encoding().text_markers.empty()) {
      for (const Part& part : turn.parts) out.plain(part.text);
    } else {
      out.plain(text_of(turn));  // so that a marker is found even across parts
    }
    out.markup(suffix).end_message();
  }

  TurnMarkup markup_;
  ReplySyntax syntax_;
};

}  // namespace

void require_markers(const TurnMarkup& markup, const text::Vocabulary& vocabulary,
                     const std::filesystem::path& source) {
  const auto check = [&](std::string_view text) {
    const std::size_t start = text.find("<|");
    const std::size_t end = text.find("|>", start);
    if (end == std::string_view::npos) return;
    fail(ErrorCode::unsupported, "the chat format of {} needs {}, which is not a control token of this vocabulary",
         source.string(), text.substr(start, end + 2 - start));
  };
  for (const auto* wrapping : {&markup.system, &markup.user, &markup.assistant}) {
    vocabulary.split_markup(wrapping->prefix, check, [](Token) {});
    vocabulary.split_markup(wrapping->suffix, check, [](Token) {});
  }
  vocabulary.split_markup(markup.open, check, [](Token) {});
}

std::unique_ptr<Format> make_turn_format(const text::Vocabulary& vocabulary, std::string name, TurnMarkup markup,
                                         Encoding encoding) {
  return std::make_unique<TurnFormat>(vocabulary, std::move(name), std::move(markup), std::move(encoding));
}

}  // namespace waste::chat
