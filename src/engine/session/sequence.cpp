#include "engine/session/sequence.hpp"

#include <algorithm>
#include <utility>

#include "engine/session/state_file.hpp"
#include "support/context_advice.hpp"
#include "support/fail.hpp"

namespace waste::engine {

PromptLayout lay_out_prompt(const Core& core, const Prompt& prompt) {
  PromptLayout layout(prompt, core.model().vocab, core.tower().for_prompt(prompt));
  if (layout.spare_placeholders > 0) {
    fail(ErrorCode::invalid_argument, "the prompt has {} images but {} placeholders", prompt.images.size(),
         prompt.images.size() + layout.spare_placeholders);
  }
  return layout;
}

Sequence::Sequence(std::shared_ptr<Core> core)
    : core_(std::move(core)),
      admission_(core_->counters().admit_session()),
      state_(core_->inventory().state, core_->options().context, core_->options().kv_f16),
      memory_(*core_, state_, [this] { forget_state(); }),
      prefill_(*core_, state_, memory_),
      logits_(core_->allocation().session_rows() * core_->model().vocab * sizeof(float)),
      speculation_(std::make_unique<RepeatDrafter>(),
                   {core_->options().draft, core_->plan().expert_cache_bytes < core_->info().expert_bytes}) {
  if (core_->allocation().session_rows() > 1) state_.open_log();
}

void Sequence::adopt(Prompt prompt, PromptLayout layout) {
  const std::size_t context = core_->options().context;
  if (layout.keys.size() > context) {
    fail(ErrorCode::context_full, "the prompt takes {} positions but the context holds {}{}", layout.keys.size(),
         context, context_advice(context, core_->info().trained_context));
  }
  // So that append() cannot fail between the two.
  prompt.tokens.reserve(context);
  layout.keys.reserve(context);
  content_ = std::move(prompt);
  prompt_tokens_ = content_.tokens.size();
  layout_ = std::move(layout);
}

std::size_t Sequence::prefill(const Prompt& prompt, const PrefillOptions& options, const std::stop_token& stop) {
  if (prompt.tokens.empty()) fail(ErrorCode::invalid_argument, "the prompt is empty");
  const SessionMemory::Hold held = hold();
  settle();
  PromptLayout layout = lay_out_prompt(*core_, prompt);
  const bool is_ready = has_logits_ && layout.keys == layout_.keys && !options.on_logits;
  // Otherwise the last position is computed again, for its logits.
  const std::span<const Key> wanted = std::span(layout.keys).first(layout.keys.size() - (is_ready ? 0 : 1));
  const std::size_t kept =
      options.on_logits ? 0 : reusable(computed_keys(), wanted, core_->inventory().state.can_rewind());
  const std::size_t unchanged = options.on_logits ? 0 : reusable(layout_.keys, layout.keys, true);

  adopt(prompt, std::move(layout));
  prefill_.keep_within(unchanged);
  computed_ = kept;
  has_logits_ = is_ready;
  const std::size_t reused = is_ready ? kept : catch_up(options, stop);
  core_->counters().add(&Stats::reused_tokens, reused);
  return reused;
}

void Sequence::append(Token token) {
  content_.tokens.push_back(token);
  layout_.keys.push_back(token);
  has_logits_ = false;
}

std::span<const float> Sequence::logits(const std::stop_token& stop, std::span<const Token> guesses) {
  if (layout_.keys.empty()) fail(ErrorCode::invalid_argument, "the session is empty; prefill a prompt first");
  const SessionMemory::Hold held = hold();
  if (has_logits_ || take_guessed_row()) return logits_row(row_);
  memory_.cover(layout_.keys.size() + model::most_tentative_rows, stop);
  if (!prefill_.is_paused() && computed_ > 0 && computed_ + 1 == layout_.keys.size() &&
      !is_image(layout_.keys.back())) {
    run_generation_step(guesses, stop);
  } else {
    settle();
    catch_up({}, stop);
  }
  return logits_row(0);
}

std::span<float> Sequence::logits_row(std::size_t row) const {
  const std::size_t vocab = core_->model().vocab;
  return {reinterpret_cast<float*>(logits_.data()) + row * vocab, vocab};
}

bool Sequence::take_guessed_row() {
  if (row_ + 1 >= step_rows_ || computed_ + 1 != layout_.keys.size() ||
      content_.tokens.back() != step_tokens_[row_ + 1]) {
    return false;
  }
  ++row_;
  ++computed_;
  has_logits_ = true;
  core_->counters().add(&Stats::accepted_tokens, 1);
  core_->counters().add(&Stats::decode_tokens, 1);
  return true;
}

void Sequence::commit_rows() {
  step_rows_ = 0;
  if (row_ == 0) return;
  state_.commit(computed_ - row_, row_);
  if (has_logits_) std::ranges::copy(logits_row(row_), logits_row(0).begin());
  row_ = 0;
}

void Sequence::settle() {
  commit_rows();
  core_->network().settle(kernels::float_kernels(core_->runtime().isa()), state_);
}

std::size_t Sequence::catch_up(const PrefillOptions& options, const std::stop_token& stop) {
  const std::size_t reused = prefill_.run({content_, layout_, computed_, logits_row(0), options, stop});
  has_logits_ = true;
  if (options.on_progress) options.on_progress(computed_ - reused, computed_ - reused);
  return reused;
}

void Sequence::run_generation_step(std::span<const Token> guesses, const std::stop_token& stop) {
  commit_rows();
  const std::size_t most_rows = std::min(core_->allocation().session_rows(), core_->options().context - computed_);
  std::size_t rows = 1;
  step_tokens_[0] = content_.tokens.back();
  for (const Token guess : guesses.first(std::min(guesses.size(), most_rows - 1))) {
    if (static_cast<std::size_t>(guess) >= core_->model().vocab) break;
    step_tokens_[rows++] = guess;
  }

  NextToken next{{&state_, computed_},
                 std::span(step_tokens_).first(rows),
                 logits_.as<float>().first(rows * core_->model().vocab),
                 stop,
                 std::span(content_.tokens).first(content_.tokens.size() - 1)};
  try {
    core_->queue().step(next);
  } catch (...) {
    if (next.started) drop_spoilt_state();
    throw;
  }
  state_.clear_debt();
  step_rows_ = next.rows;
  ++computed_;
  has_logits_ = true;
  if (next.rows > 1) core_->counters().add(&Stats::drafted_tokens, next.rows - 1);
  speculation_.policy().note_step(next.rows, next.sessions, next.seconds);
}

void Sequence::drop_spoilt_state() {
  state_.clear_debt();
  if (!core_->inventory().state.can_rewind()) computed_ = 0;
}

void Sequence::forget_state() {
  prefill_.forget();
  step_rows_ = row_ = 0;
  state_.clear_debt();
  computed_ = 0;
  has_logits_ = false;
}

std::vector<std::span<std::byte>> Sequence::saved_parts(std::size_t positions, bool with_logits) const {
  if (positions == 0) return {};
  std::vector<std::span<std::byte>> parts = state_.parts(positions);
  if (with_logits) parts.push_back(std::as_writable_bytes(logits_row(0)));
  return parts;
}

void Sequence::save(const std::filesystem::path& file, std::string_view note) {
  const SessionMemory::Hold held = hold();
  settle();
  const std::span<const Key> keys = computed_keys();
  write_state_file(file,
                   {core_->fingerprint(),
                    core_->options().kv_f16,
                    has_logits_,
                    {keys.begin(), keys.end()},
                    content_,
                    std::string(note)},
                   saved_parts(computed_, has_logits_));
}

std::string Sequence::load(const std::filesystem::path& file) {
  // Of a context that is paid for as it fills, only the usual length is set aside before the file has been read.
  const std::size_t sure_positions = core_->plan().context_bytes > 0 ? EngineOptions().context : core_->plan().context;
  const StateFile saved(file, most_summary_bytes(core_->options().budget_bytes, sure_positions));
  const StateSummary& summary = saved.summary();
  if (summary.fingerprint != core_->fingerprint())
    fail(ErrorCode::bad_file, "{} was saved with another model", file.string());
  saved.verify();
  std::string note = summary.note;
  const SessionMemory::Hold held = hold();
  adopt(summary.content,
        PromptLayout(summary.content, core_->model().vocab, core_->tower().for_prompt(summary.content)));
  forget_state();

  // Under another --kv or patch budget the content still opens, and its state is computed again.
  const std::size_t positions = summary.keys.size();
  const bool state_serves = summary.kv_f16 == core_->options().kv_f16 && positions > 0 &&
                            reusable(summary.keys, layout_.keys, false) == positions &&
                            summary.has_logits == (positions == layout_.keys.size());
  if (state_serves) {
    memory_.trim(positions);
    memory_.cover(positions, {});
    core_->make_way({});
    saved.read(saved_parts(positions, summary.has_logits));
    computed_ = positions;
    has_logits_ = summary.has_logits;
  }
  return note;
}

}  // namespace waste::engine
