#include "cli/reply.hpp"

#include <fmt/format.h>

#include "support/context_advice.hpp"
#include "support/fail.hpp"

namespace waste::cli {

void Replier::declare(Flags& flags) {
  flags.group("Generation");
  flags.add_count("--max-tokens", "Most tokens per reply", options_.max_tokens, 1).short_name = "-n";
  flags.add_number("--temp", "Temperature; 0 is greedy", options_.temperature, 0, 1000);
  flags.add_count("--top-k", "Sample from this many tokens at most; 0 is off", options_.top_k);
  flags.add_number("--top-p", "Sample from the fewest tokens with this much probability", options_.top_p, 1e-9, 1);
  flags.add("--seed", "N", "Repeats a sampled run (default: a new one each time)",
            [this](const std::string& text) { options_.seed = parse_count(text); });
  flags.add("--stop", "TEXT", "Also end the reply at this text, which is not printed",
            [this](const std::string& text) { options_.stop_strings.assign(text.empty() ? 0 : 1, text); });
  flags.add_switch("--ignore-end", "Go on past the model's end token", options_.ignore_end_token);
  flags.add_text("--system", "TEXT", "A system message", system_);
  flags.add_switch("--raw", "Continue the prompt, read as markup, with no chat format", raw_);
  flags.group("Options");
}

void Replier::choose_format(const Engine& engine, Console& console, bool format_allowed) {
  context_advice_ = context_advice(engine.plan().context, engine.info().trained_context);
  uses_chat_format_ = format_allowed && !raw_ && engine.tokenizer().has_chat_format();
  if (uses_chat_format_ && !options_.ignore_end_token) options_.stop_tokens = engine.tokenizer().chat_stop_tokens();
  if (format_allowed && !raw_ && !uses_chat_format_)
    console.note("this container has no usable chat format, so the prompt is continued as it is");
  if (!uses_chat_format_ && !system_.empty()) console.note("no chat format is in use; ignoring --system");
}

std::vector<Message> Replier::opening() const {
  if (!uses_chat_format_ || system_.empty()) return {};
  return {{"system", system_, {}}};
}

void Replier::prefill(const Engine& engine, Session& session, const Prompt& prompt, Console& console,
                      const std::stop_token& stop) {
  const std::size_t context = engine.plan().context;
  if (const std::size_t positions = engine.positions(prompt); positions >= context) {
    fail(ErrorCode::context_full, "a prompt of {} tokens leaves no room in a context of {}{}", positions, context,
         context_advice(context, engine.info().trained_context));
  }
  session.prefill(prompt, {.on_progress = console.progress("reading the prompt", Console::Unit::items)}, stop);
}

Reply Replier::generate(Session& session, Console& console, const std::stop_token& stop,
                        const std::function<std::string(const Piece&)>& show) const {
  std::size_t text_shown = 0;
  const auto print_piece = [&](const Piece& piece) {
    console.print(show ? show(piece) : std::string(piece.text));
    text_shown += piece.text.size();
  };
  Reply reply = session.generate(options_, print_piece, stop);
  if (!show) console.print(std::string_view(reply.text).substr(text_shown));
  console.print("\n");
  if (reply.reason == StopReason::context_full)
    console.note("the reply reached the end of the context" + context_advice_);
  return reply;
}

void note_images(const Engine& engine, std::span<const Image> images, Console& console) {
  for (const Image& image : images) {
    Prompt alone{.tokens = engine.tokenizer().encode_image(image), .images = {image}};
    const std::size_t markers = alone.tokens.size() - 1;
    console.report(fmt::format("[{}: {} image tokens]", image.name, engine.positions(alone) - markers));
  }
}

}  // namespace waste::cli
