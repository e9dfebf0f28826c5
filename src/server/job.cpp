#include "server/job.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>

namespace waste::server {
namespace {

/// One reply to one prompt.
class ChoiceRun {
 public:
  ChoiceRun(const Job& job, const JobPrompt& prompt, std::size_t choice, const Tokenizer& tokenizer,
            SessionPool::Lease& session, const JobHooks& hooks)
      : job_(job), prompt_(prompt), choice_(choice), tokenizer_(tokenizer), session_(session), hooks_(hooks) {
    options_ = job.options;
    if (options_.seed) *options_.seed += choice % job.choices;
    options_.on_progress = [this](std::uint64_t done, std::uint64_t total) {
      if (!prefilled_) hooks_.on_progress({done, total});
    };
  }

  void run(Outcome& outcome, const std::stop_token& stop) {
    const Reply reply = job_.is_raw ? continue_text(stop) : answer(stop);
    const Clock::time_point end = Clock::now();
    static_cast<Ending&>(outcome) = {reply.reason, reply.stop_string};
    if (choice_ % job_.choices == 0) {
      outcome.usage.prompt_tokens += reply.usage.prompt_tokens;
      outcome.usage.reused_tokens += reply.usage.reused_tokens;
      outcome.prefill_s += Seconds(prefilled_.value_or(end) - start_).count();
    }
    outcome.usage.reply_tokens += reply.usage.reply_tokens;
    outcome.reasoning_tokens += reasoning_tokens_;
    outcome.decode_tokens += std::max<std::size_t>(reply.usage.reply_tokens, 1) - 1;
    outcome.decode_s += Seconds(end - prefilled_.value_or(end)).count();
    if (reply.reason == StopReason::cancelled) return;
    mark_prefilled();
    Update last;
    last.ending = static_cast<const Ending&>(outcome);
    publish(std::move(last));
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  Reply answer(const std::stop_token& stop) {
    const auto on_event = [&](const ReplyEvent& event) {
      if (event.usage.reply_tokens > 0) mark_prefilled();
      if (!event.reasoning.empty()) reasoning_tokens_ = event.usage.reply_tokens;
      publish(event);
    };
    return session_->reply_to(prompt_.prompt, options_, on_event, stop);
  }

  /// Unlike a chat's reply, this keeps control tokens in its text, and has a logprob for every token, since evaluation
  /// harnesses count them.
  Reply continue_text(const std::stop_token& stop) {
    const std::vector<Token>& tokens = prompt_.prompt.tokens;
    PrefillOptions prefill{.on_progress = options_.on_progress, .on_logits = {}};
    if (job_.echoes) publish(ReplyEvent{.text = prompt_.echo});
    if (job_.echoes && options_.logprobs) {
      if (prompt_.added_tokens == 0) publish_token({}, {{tokens[0], std::numeric_limits<double>::quiet_NaN()}, {}});
      prefill.on_logits = [&](std::size_t position, std::span<const float> logits) {
        const std::size_t next = position + 1;
        if (next >= prompt_.added_tokens && next < tokens.size()) publish_token({}, logprobs_of(tokens[next], logits));
      };
    }
    const std::size_t reused = session_->prefill(prompt_.prompt, prefill, stop);
    mark_prefilled();

    const auto on_piece = [&](const Piece& piece) {
      if (!options_.logprobs) return publish(ReplyEvent{.text = piece.text});
      publish_token(piece.text, logprobs_of(piece.token, piece.logits));
    };
    Reply reply = session_->generate(options_, on_piece, stop);
    reply.usage = {prompt_.positions, reused, reply.tokens.size()};
    return reply;
  }

  TokenLogprobs logprobs_of(Token token, std::span<const float> logits) const {
    return {{token, logprob(logits, token)}, top_logprobs(logits, options_.logprobs.value_or(0))};
  }

  void mark_prefilled() {
    if (prefilled_) return;
    prefilled_ = Clock::now();
    session_.prefilled();
    hooks_.on_progress({});
  }

  void publish_token(std::string_view text, const TokenLogprobs& token) {
    publish(ReplyEvent{.text = text, .logprobs = {&token, 1}});
  }

  void publish(const ReplyEvent& event) {
    publish(Update::from(event, [&](Token token) { return tokenizer_.decode({&token, 1}); }));
  }

  void publish(Update update) {
    update.choice = choice_;
    if (!update.empty()) hooks_.on_update(std::move(update));
  }

  const Job& job_;
  const JobPrompt& prompt_;
  std::size_t choice_;
  const Tokenizer& tokenizer_;
  SessionPool::Lease& session_;
  const JobHooks& hooks_;
  GenerateOptions options_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> prefilled_;
  std::size_t reasoning_tokens_ = 0;
};

/// What the engine did meanwhile, which includes its work for the requests that ran beside this one.
OrderedJson figures_between(const PipelineStats& before, const PipelineStats& after, const Outcome& outcome) {
  const std::uint64_t hit = after.experts_hit - before.experts_hit;
  const std::uint64_t prefetched = after.experts_prefetched - before.experts_prefetched;
  const std::uint64_t missed = after.experts_missed - before.experts_missed;
  const auto ready = static_cast<double>(hit + prefetched);
  const double used = ready + static_cast<double>(missed);
  return {{"tokens_generated", outcome.usage.reply_tokens},
          {"experts_hit", hit},
          {"experts_prefetched", prefetched},
          {"experts_missed", missed},
          {"expert_hit_rate", used > 0 ? OrderedJson(ready / used) : OrderedJson()},
          {"bytes_read", after.bytes_read - before.bytes_read},
          {"direct_io", after.direct_io},
          {"prefill_tok_per_s", outcome.prefill_rate()},
          {"decode_tok_per_s", outcome.decode_rate()}};
}

}  // namespace

void run_job(const Job& job, const Engine& engine, SessionPool& pool, const JobHooks& hooks, Outcome& outcome,
             const std::stop_token& stop) {
  std::optional<PipelineStats> before;
  std::size_t choice = 0;
  for (const JobPrompt& prompt : job.prompts) {
    // A lease for each prompt, so that other requests get their turn between them.
    SessionPool::Lease session(pool, prompt.prompt.tokens, stop);
    if (!before) before = engine.stats().pipeline;
    for (const std::size_t end = choice + job.choices; choice < end; ++choice) {
      ChoiceRun(job, prompt, choice, engine.tokenizer(), session, hooks).run(outcome, stop);
      if (stop.stop_requested()) return;
    }
  }
  if (before) outcome.engine_figures = figures_between(*before, engine.stats().pipeline, outcome);
}

}  // namespace waste::server
