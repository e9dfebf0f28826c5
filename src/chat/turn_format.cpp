// chat.json, ChatML, OLMoE: markup around each turn, and nothing else.

#include "chat/formats.hpp"

namespace waste::chat {
namespace {

class TurnFormat final : public Format {
 public:
  TurnFormat(const text::Vocabulary& vocabulary, FormatTraits traits, TurnMarkup markup)
      : Format(vocabulary, traits), markup_(std::move(markup)) {
    if (markup_.open.empty()) markup_.open = markup_.assistant.prefix;
    vocabulary.split_markup(
        markup_.assistant.suffix, [](std::string_view) {},
        [&](Token token) {
          if (end_.tokens.empty()) end_.tokens.push_back(token);
        });
    if (end_.tokens.empty()) end_.text = markup_.assistant.suffix;
  }

  ReplyEnd reply_end(const Conversation&) const override { return end_; }

 private:
  void write(const Conversation& conversation, Transcript& out) const override {
    const auto& turns = conversation.turns;
    out.markup(markup_.start);
    if (!markup_.default_system.empty() && !turns.empty() && turns[0].role != Role::system) {
      write_turn(conversation, text_turn(Role::system, markup_.default_system), out);
    }
    for (const Turn& turn : turns) {
      // chat.json gives an empty system text no turn; Jinja templates do.
      const bool omitted = traits().joining == Joining::separate && turn.role == Role::system && turn.text().empty();
      if (!omitted) write_turn(conversation, turn, out);
    }
    if (conversation.wants_reply) out.markup(markup_.open);
  }

  void write_turn(const Conversation& conversation, const Turn& turn, Transcript& out) const {
    const auto& [prefix, suffix] = turn.role == Role::system ? markup_.system
                                   : turn.role == Role::user ? markup_.user
                                                             : markup_.assistant;
    out.markup(prefix);
    for (const Part& part : turn.parts) {
      if (part.image) out.image(conversation, *part.image);
    }
    for (const Part& part : turn.parts) out.plain(part.text);
    const bool is_final = turn.role == Role::assistant && &turn == &conversation.turns.back();
    out.markup(is_final ? markup_.final_suffix.value_or(suffix) : suffix).end_message();
  }

  TurnMarkup markup_;
  ReplyEnd end_;
};

}  // namespace

std::unique_ptr<Format> make_turn_format(const text::Vocabulary& vocabulary, FormatTraits traits, TurnMarkup markup) {
  return std::make_unique<TurnFormat>(vocabulary, traits, std::move(markup));
}

}  // namespace waste::chat
