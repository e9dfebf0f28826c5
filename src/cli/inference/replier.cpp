#include "cli/inference/replier.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "cli/flags/sampling_flags.hpp"
#include "cli/inference/prompts.hpp"
#include "cli/terminal/reply_view.hpp"
#include "support/context_advice.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

/// A continuation seldom ends by itself, and one that ignores the end token never does.
constexpr std::size_t continuation_tokens = 128;

std::string advice_on_context(const Engine& engine) {
  return context_advice(engine.plan().context, engine.info().trained_context);
}

std::string why_no_format(const Engine& engine) try {
  return engine.tokenizer().chat_format().name;
} catch (const Error& error) {
  return error.what();
}

const char* name_of_reason(StopReason reason) {
  switch (reason) {
    case StopReason::stop_string:
      return "stop_string";
    case StopReason::max_tokens:
      return "max_tokens";
    case StopReason::context_full:
      return "context_full";
    case StopReason::cancelled:
      return "cancelled";
    case StopReason::end_token:
    case StopReason::tool_calls:
      break;
  }
  return "end_token";
}

}  // namespace

void Replier::declare(Flags& flags) {
  flags.group("Generation");
  flags
      .add_count("--max-tokens",
                 fmt::format("Most tokens per reply (default: to its end; {} for a continuation)", continuation_tokens),
                 given_max_tokens_, 1)
      .short_name = "-n";
  declare_sampling(flags, options_);
  flags.add("--seed", "N", "Repeats a sampled run (default: a new one each time)",
            [this](const std::string& text) { options_.seed = parse_count(text); });
  flags
      .add("--stop", "TEXT", "Also end the reply at this text, which is not printed",
           [this](const std::string& text) { options_.stop_strings.assign(text.empty() ? 0 : 1, text); })
      .role = Flag::Role::input;
  flags.add_switch("--ignore-end", "Go on past the model's end token", options_.ignore_end_token);
  flags.add_text("--system", "TEXT", "A system message; with no chat format, text before the prompt", system_).role =
      Flag::Role::input;
  flags.add_choice("--wrap", "Break a reply between words on a terminal (default on)", wrap_,
                   {{"on", true}, {"off", false}});
  flags.add_switch("--raw", "Continue the prompt, read as markup, with no chat format", raw_);
  asked_.declare(flags);
}

void Replier::choose_form(const Engine& engine, Console& console, bool is_ids) {
  if (is_ids || raw_) {
    form_ = is_ids ? Form::ids : Form::markup;
  } else if (!engine.tokenizer().has_chat_format()) {
    form_ = Form::plain;
    console.note("there is no usable chat format, so the prompt is continued as it is: " + why_no_format(engine));
  }
}

std::size_t Replier::max_tokens() const {
  if (given_max_tokens_ != 0) return given_max_tokens_;
  return form_ != Form::chat || options_.ignore_end_token ? continuation_tokens : GenerateOptions().max_tokens;
}

void Replier::check(const Engine& engine) const {
  engine.check(options_);
  if (form_ == Form::chat) asked_.applied_to({}, engine.tokenizer().chat_format());
}

std::vector<Message> Replier::opening() const {
  if (system_.empty()) return {};
  return {{"system", system_, {}}};
}

Prompt Replier::prompt_for(const Engine& engine, const Conversation& conversation) const {
  if (form_ == Form::chat)
    return engine.tokenizer().render(asked_.applied_to(conversation, engine.tokenizer().chat_format()));
  return run_together(engine.tokenizer(), conversation.messages, form_ == Form::markup);
}

void Replier::require_room(const Engine& engine, const Prompt& prompt) {
  const std::size_t context = engine.plan().context;
  if (const std::size_t positions = engine.positions(prompt); positions >= context) {
    fail(ErrorCode::context_full, "a prompt of {} tokens leaves no room in a context of {}{}", positions, context,
         advice_on_context(engine));
  }
}

std::string Replier::reply(const Engine& engine, Session& session, const Prompt& prompt, Console& console,
                           const std::stop_token& stop) {
  options_.max_tokens = max_tokens();
  options_.on_progress = console.progress("reading the prompt", Console::Unit::items);
  Reply reply = form_ == Form::chat ? answer(session, prompt, console, stop) : go_on(session, prompt, console, stop);
  console.print("\n");
  for (const ToolCall& call : reply.calls) {
    console.warn(fmt::format("the model tried to call a tool, and there are none: {} {}", call.name, call.arguments));
  }
  report_end(engine, reply.reason, console);
  return std::move(reply.text);
}

Reply Replier::answer(Session& session, const Prompt& prompt, Console& console, const std::stop_token& stop) const {
  ReplyView view(console, wrap_);
  const auto show = [&](const ReplyEvent& event) {
    view.show(event.reasoning, event.text);
    if (event.reason) view.finish();
  };
  Reply reply = session.reply_to(prompt, options_, show, stop);
  if (reply.reason == StopReason::cancelled && reply.tokens.empty()) fail(ErrorCode::cancelled, "interrupted");
  return reply;
}

Reply Replier::go_on(Session& session, const Prompt& prompt, Console& console, const std::stop_token& stop) const {
  GenerateOptions options = options_;
  options.schema = asked_.schema();
  session.prefill(prompt, {.on_progress = options_.on_progress}, stop);
  std::size_t text_shown = 0;
  const char* separator = "";
  const auto print_piece = [&](const Piece& piece) {
    if (form_ == Form::ids) return console.print(fmt::format("{}{}", std::exchange(separator, " "), piece.token));
    console.print(piece.text);
    text_shown += piece.text.size();
  };
  Reply reply = session.generate(options, print_piece, stop);
  if (form_ != Form::ids) console.print(std::string_view(reply.text).substr(text_shown));
  return reply;
}

void Replier::report_end(const Engine& engine, StopReason reason, Console& console) {
  last_reason_ = reason;
  if (reason == StopReason::context_full) {
    ++replies_cut_;
    console.warn("the reply was cut at the end of the context" + advice_on_context(engine));
  } else if (reason == StopReason::max_tokens) {
    ++replies_cut_;
    if (options_.ignore_end_token && given_max_tokens_ != 0) return;  // just so many were asked for
    console.warn(fmt::format("the reply was cut at {} token{}; raise -n for more", options_.max_tokens,
                             options_.max_tokens == 1 ? "" : "s"));
  }
}

void Replier::add_stats(Json& stats) const {
  stats["stop_reason"] = last_reason_ ? Json(name_of_reason(*last_reason_)) : Json();
  stats["replies_cut"] = replies_cut_;
}

void note_images(const Engine& engine, std::span<const Image> images, Console& console) {
  for (const Image& image : images) {
    Prompt alone{.tokens = engine.tokenizer().encode_image(image), .images = {image}};
    const std::size_t markers = alone.tokens.size() - 1;
    console.report(fmt::format("[{}: {} image tokens]", image.name, engine.positions(alone) - markers));
  }
}

}  // namespace waste::cli
