#include "waste/reply.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "api/reply.hpp"
#include "chat/reply_assembler.hpp"
#include "chat/validation.hpp"
#include "engine/session/generation.hpp"
#include "engine/session/token_chooser.hpp"
#include "grammar/value_rules.hpp"
#include "support/context_advice.hpp"
#include "support/fail.hpp"
#include "text/logits.hpp"

namespace waste {

double logprob(std::span<const float> logits, Token token) {
  if (token < 0 || static_cast<std::size_t>(token) >= logits.size()) {
    fail(ErrorCode::invalid_argument, "the id {} is outside the {} logits", token, logits.size());
  }
  return logits[token] - text::log_partition(logits);
}

std::vector<Logprob> top_logprobs(std::span<const float> logits, std::size_t count) {
  if (logits.empty()) return {};
  const double partition = text::log_partition(logits);
  std::vector<Logprob> best;
  for (const Token token : text::best_tokens(logits, count)) best.push_back({token, logits[token] - partition});
  return best;
}

namespace api {
namespace {

/// Null if the reply is free. `constraint` is its prompt's, which GenerateOptions::schema replaces.
std::unique_ptr<grammar::Guide> make_guide(const engine::Core& core, const GenerateOptions& options,
                                           grammar::Constraint constraint) {
  if (!options.schema.empty()) constraint = {grammar::schema_grammar(options.schema, "schema")};
  const bool limits_reasoning = options.max_reasoning_tokens < options.max_tokens && !constraint.thought_close.empty();
  if (constraint.ebnf.empty() && !limits_reasoning) return nullptr;
  std::vector<Token> ends = options.stop_tokens;
  ends.insert(ends.end(), core.end_tokens().begin(), core.end_tokens().end());
  return std::make_unique<grammar::Guide>(core.tokenizer()->grammars, core.info().vocab, std::move(constraint),
                                          std::move(ends), options.max_reasoning_tokens);
}

/// For generate(): holds the rest of a reply to what its conversation asked, and adds the turn's ends to `options`.
/// Null if that asked nothing, or if the reply has ended or was written under another schema.
std::unique_ptr<grammar::Guide> resume_guide(const engine::Sequence& sequence, GenerateOptions& options) {
  const auto& syntax = sequence.content().syntax;
  if (!syntax || syntax->constraint.ebnf.empty()) return nullptr;
  GenerateOptions held = options;
  held.max_reasoning_tokens = GenerateOptions().max_reasoning_tokens;
  if (!options.ignore_end_token) {
    held.stop_tokens.insert(held.stop_tokens.end(), syntax->end_tokens.begin(), syntax->end_tokens.end());
  }
  std::unique_ptr<grammar::Guide> guide = make_guide(sequence.core(), held, syntax->constraint);
  for (const Token token : sequence.generated()) {
    const bool is_end =
        std::ranges::count(held.stop_tokens, token) + std::ranges::count(sequence.core().end_tokens(), token) > 0;
    if (is_end || !guide->accept(token)) return nullptr;
  }
  options = std::move(held);
  return guide;
}

}  // namespace

void check_options(const engine::Core& core, const GenerateOptions& options) {
  const engine::TokenChooser checks_ranges(core.info(), options, {});
  for (std::size_t index = 0; index < options.stop_strings.size(); ++index) {
    chat::require_utf8(options.stop_strings[index], fmt::format("stop_strings[{}]", index));
  }
  if (options.schema.empty()) return;
  if (core.tokenizer() == nullptr) chat::refuse("schema", "needs a tokenizer, and this container has none");
  chat::require_utf8(options.schema, "schema");
  grammar::schema_grammar(options.schema, "schema");
}

Reply generate(engine::Sequence& sequence, const GenerateOptions& options,
               const std::function<void(const Piece&)>& on_piece, const std::stop_token& stop) {
  check_options(sequence.core(), options);
  // Where a format's turns end with text, chat_stop_tokens() has nothing to give.
  const auto& syntax = sequence.content().syntax;
  GenerateOptions ending = options;
  if (syntax && !syntax->end_text.empty() && !options.ignore_end_token) ending.stop_strings.push_back(syntax->end_text);
  const std::unique_ptr<grammar::Guide> guide =
      options.schema.empty() ? resume_guide(sequence, ending) : make_guide(sequence.core(), options, {});
  return engine::generate(sequence, ending, on_piece, stop, guide.get());
}

Reply reply(engine::Sequence& sequence, const text::Vocabulary& vocabulary, const Prompt& prompt,
            const GenerateOptions& options, const std::function<void(const ReplyEvent&)>& on_event,
            const std::stop_token& stop) {
  const engine::Core& core = sequence.core();
  check_options(core, options);
  if (prompt.syntax && !options.schema.empty()) {
    chat::refuse("schema", "of GenerateOptions is for a prompt with no chat format; set that of the Conversation");
  }
  const std::size_t positions = engine::lay_out_prompt(core, prompt).keys.size();
  if (positions >= core.plan().context) {
    fail(ErrorCode::context_full, "a prompt of {} tokens leaves no room for a reply in a context of {}{}", positions,
         core.plan().context, context_advice(core.plan().context, core.info().trained_context));
  }

  const ReplySyntax syntax = prompt.syntax ? *prompt.syntax : ReplySyntax();
  GenerateOptions sampling = options;
  sampling.stop_strings.clear();
  if (!options.ignore_end_token) {
    for (const auto* ends : {&syntax.end_tokens, &core.end_tokens()}) {
      sampling.stop_tokens.insert(sampling.stop_tokens.end(), ends->begin(), ends->end());
    }
  }

  const std::unique_ptr<grammar::Guide> guide = make_guide(core, sampling, syntax.constraint);
  const engine::SessionMemory::Hold held = sequence.hold();
  chat::ReplyAssembler assembler(vocabulary, syntax, options, on_event);
  try {
    assembler.begin({positions, sequence.prefill(prompt, {.on_progress = options.on_progress}, stop)});
  } catch (const pipeline::Cancelled&) {
    assembler.begin({positions});
    return assembler.finish(StopReason::cancelled);
  }
  std::stop_source enough;
  const std::stop_callback pass_on(stop, [&] { enough.request_stop(); });
  const auto on_piece = [&](const Piece& piece) {
    if (std::ranges::count(sampling.stop_tokens, piece.token) > 0) return assembler.add_end(piece.token);
    assembler.add(piece.token, piece.logits);
    if (assembler.stopped()) enough.request_stop();
  };
  return assembler.finish(engine::generate(sequence, sampling, on_piece, enough.get_token(), guide.get()).reason);
}

}  // namespace api
}  // namespace waste
