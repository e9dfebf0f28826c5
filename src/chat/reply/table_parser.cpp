#include "chat/reply/table_parser.hpp"

#include <algorithm>
#include <utility>

#include "chat/reply/call_reader.hpp"
#include "chat/reply/marked_text.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

enum class ReplyPlace { content, thought, header, section, call };

/// What the parsers of one prompt's replies share. The markers have their marks.
struct ParserSetup {
  ThoughtSyntax thought;
  CallSyntax calls;
  ToolSchemas schemas;
  ReplyPlace first_place = ReplyPlace::content;
  bool follows_marker = false;
};

class TableParser final : public ReplyParser {
 public:
  TableParser(const text::Vocabulary& vocabulary, std::shared_ptr<const ParserSetup> setup)
      : ReplyParser(vocabulary),
        setup_(std::move(setup)),
        thought_(setup_->thought),
        calls_(setup_->calls),
        place_(setup_->first_place),
        after_marker_(setup_->follows_marker) {}

  std::vector<ToolCall> calls_begun() const override {
    return place_ == ReplyPlace::call ? read_calls_begun(body_, calls_, setup_->schemas) : std::vector<ToolCall>();
  }

 private:
  void on_text(std::string_view text) override { advance(text); }
  void on_control(std::string_view spelling) override { advance(control_mark(spelling)); }

  void on_finish() override {
    is_finished_ = true;
    advance({});
    if (place_ == ReplyPlace::call) end_call(false);
    if (place_ == ReplyPlace::header && !has_mark(body_) && !names_recipient()) delta_.content += body_;
    release_newlines();
  }

  /// Takes a marker, a control token or a byte at a time, until what is left may be the start of a marker.
  void advance(std::string_view more) {
    pending_ += more;
    for (rest_ = pending_; !rest_.empty();) {
      may_be_marker_ = false;
      if (follow_marker()) continue;
      if (may_be_marker_) break;
      const std::size_t length = std::max<std::size_t>(mark_length(rest_), 1);
      take(rest_.substr(0, length));
      rest_.remove_prefix(length);
    }
    pending_.erase(0, pending_.size() - rest_.size());
  }

  /// Passes over `marker` if it comes next.
  bool pass(const std::string& marker) {
    if (marker.empty() || may_be_marker_) return false;
    if (!rest_.starts_with(marker)) {
      may_be_marker_ = !is_finished_ && marker.starts_with(rest_);
      return false;
    }
    rest_.remove_prefix(marker.size());
    return true;
  }

  bool follow_marker() {
    const std::size_t before = rest_.size();
    if (calls_.body == CallBody::channels) {
      follow_channel();
    } else if (place_ == ReplyPlace::thought) {
      if (pass(thought_.close)) enter(ReplyPlace::content);
    } else if (place_ == ReplyPlace::call) {
      follow_in_call();
    } else if (place_ == ReplyPlace::section) {
      if (pass(calls_.open))
        begin_call(calls_.open);
      else if (pass(calls_.section_close))
        enter(ReplyPlace::content);
    } else {
      follow_in_content();
    }
    return rest_.size() < before;
  }

  void follow_in_content() {
    const auto thought_at = [&](const std::string& marker) { return (!has_text_ || has_mark(marker)) && pass(marker); };
    const auto call_at = [&](const std::string& marker, bool text_counts) {
      return (has_mark(marker) || (text_counts && !setup_->schemas.empty())) && pass(marker);
    };
    if (thought_at(thought_.open)) return enter(ReplyPlace::thought);
    if (thought_at(thought_.close)) return enter(ReplyPlace::content);
    if (call_at(calls_.section_open, true)) {
      if (!calls_.after_newline) release_newlines();
      return enter(ReplyPlace::section);
    }
    for (const std::string* open : {&calls_.open, &calls_.other_open}) {
      if (call_at(*open, calls_.section_open.empty() && !(calls_.is_bare && has_text_))) {
        return begin_call(*open, calls_.is_bare);
      }
    }
    if (call_at(calls_.bare_list_open, !has_text_)) begin_call(calls_.bare_list_open, true);
  }

  /// A closing marker of ordinary text may be part of a value. In a section it counts only before the next call or the
  /// section's end, and anywhere only if it completes a call.
  void follow_in_call() {
    const bool closes_late = !has_mark(calls_.close) && !calls_.section_close.empty();
    const bool may_be_over = closes_late && trim(body_).ends_with(calls_.close);
    if (!closes_late && pass(calls_.close)) {
      if (has_mark(calls_.close) || !read(true).calls.empty()) return end_call(true);
      body_ += calls_.close;
    } else if ((may_be_over || has_mark(calls_.section_close)) && pass(calls_.section_close)) {
      end_call(false);
      enter(ReplyPlace::content);
    } else if ((may_be_over || (has_mark(calls_.open) && (calls_.close.empty() || calls_.body == CallBody::json))) &&
               pass(calls_.open)) {
      end_call(false);
      begin_call(calls_.open);
    }
  }

  void follow_channel() {
    if (place_ == ReplyPlace::header) {
      if (!pass(calls_.name_end)) return;
      const bool is_thought = body_.find(calls_.thought_channel) != std::string::npos;
      place_ = names_recipient() ? ReplyPlace::call : is_thought ? ReplyPlace::thought : ReplyPlace::content;
      body_ += calls_.name_end;
    } else if (pass(calls_.close) || pass(calls_.section_open) || pass(calls_.other_open)) {
      if (place_ == ReplyPlace::call) end_call(true);
      place_ = ReplyPlace::header;
      after_marker_ = false;
      body_ = calls_.section_open;
    }
  }

  bool names_recipient() const { return body_.find(calls_.name_open) != std::string::npos; }

  void enter(ReplyPlace next) {
    place_ = next;
    newlines_ = 0;
    after_marker_ = true;
  }

  void begin_call(const std::string& marker, bool is_bare = false) {
    if (!calls_.after_newline) release_newlines();
    place_ = ReplyPlace::call;
    is_bare_ = is_bare;
    body_ = is_bare ? marker : "";
    opened_by_ = is_bare || has_mark(marker) ? "" : marker;
  }

  ReadCalls read(bool is_closed) const {
    std::string_view body = body_;
    if (!is_closed && !calls_.close.empty() && trim(body).ends_with(calls_.close)) {
      body = body.substr(0, body.rfind(calls_.close));
      is_closed = true;
    }
    ReadCalls found = read_calls(body, is_closed, calls_, setup_->schemas);
    const bool is_other_json = is_bare_ && !found.calls.empty() && !setup_->schemas.contains(found.calls[0].name);
    return is_other_json ? ReadCalls() : found;
  }

  void end_call(bool is_closed) {
    ReadCalls found = read(is_closed);
    place_ = ReplyPlace::content;
    delta_.call_ended = true;
    if (found.calls.empty()) {
      release_newlines();
      found.rest = opened_by_.empty() ? spelled_out(trim(body_, "\n")) : opened_by_ + spelled_out(body_);
    }
    delta_.content += found.rest;
    delta_.calls.insert(delta_.calls.end(), found.calls.begin(), found.calls.end());
    has_text_ = true;
    enter(calls_.section_close.empty() ? ReplyPlace::content : ReplyPlace::section);
  }

  /// A byte of text, or a control token that is no marker here.
  void take(std::string_view unit) {
    if (place_ == ReplyPlace::call || place_ == ReplyPlace::header) {
      body_ += unit;
      return;
    }
    if (has_mark(unit) || (after_marker_ && (place_ == ReplyPlace::section ? trim(unit).empty() : unit == "\n")))
      return;
    after_marker_ = false;
    if (unit == "\n" && newline_may_be_markup()) {
      ++newlines_;
      return;
    }
    release_newlines();
    output() += unit;
    has_text_ = has_text_ || (place_ != ReplyPlace::thought && !trim(unit).empty());
  }

  bool newline_may_be_markup() const {
    if (calls_.body == CallBody::channels) return false;
    return place_ == ReplyPlace::thought || calls_.after_newline || (!has_text_ && !thought_.open.empty());
  }

  void release_newlines() { output().append(std::exchange(newlines_, 0), '\n'); }
  std::string& output() { return place_ == ReplyPlace::thought ? delta_.reasoning : delta_.content; }

  std::shared_ptr<const ParserSetup> setup_;
  const ThoughtSyntax& thought_;
  const CallSyntax& calls_;

  std::string pending_;
  std::string_view rest_;  ///< of pending_, within advance()
  bool may_be_marker_ = false;
  bool is_finished_ = false;

  ReplyPlace place_;
  bool after_marker_;
  bool has_text_ = false;
  std::size_t newlines_ = 0;  ///< held back until text follows them
  std::string body_;          ///< of a call or a header
  std::string opened_by_;     ///< the call's marker, if that is ordinary text
  bool is_bare_ = false;      ///< the call has no marker, and may yet prove to be text
};

void begin_after(std::span<const Token> prompt, const text::Vocabulary& vocabulary, ParserSetup& setup) {
  constexpr std::size_t longest_opening = 32;
  std::string tail;
  for (const Token token : prompt.last(std::min(prompt.size(), longest_opening))) {
    tail += vocabulary.is_control(token) ? control_mark(vocabulary.bytes(token)) : std::string(vocabulary.bytes(token));
  }
  if (setup.calls.body == CallBody::channels) {
    if (!prompt.empty()) setup.first_place = ReplyPlace::header;
  } else if (!setup.thought.open.empty()) {
    if (trim(tail).ends_with(setup.thought.open)) setup.first_place = ReplyPlace::thought;
    setup.follows_marker = setup.first_place == ReplyPlace::thought || tail.ends_with(setup.thought.close);
  }
}

}  // namespace

std::function<std::unique_ptr<ReplyParser>()> table_parsers(const text::Vocabulary& vocabulary,
                                                            const ReplyGrammar& grammar, std::span<const Tool> tools,
                                                            std::span<const Token> prompt) {
  const auto setup = std::make_shared<ParserSetup>();
  setup->thought = {with_marks(grammar.thought.open, vocabulary), with_marks(grammar.thought.close, vocabulary)};
  setup->calls = with_marks(grammar.calls, vocabulary);
  setup->schemas = schemas_of(tools);
  begin_after(prompt, vocabulary, *setup);
  return [vocabulary, setup] { return std::make_unique<TableParser>(vocabulary, setup); };
}

}  // namespace waste::chat
