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
      logits_(core_->model().vocab * sizeof(float)) {}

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
  layout_ = std::move(layout);
}

std::size_t Sequence::prefill(const Prompt& prompt, const PrefillOptions& options, const std::stop_token& stop) {
  if (prompt.tokens.empty()) fail(ErrorCode::invalid_argument, "the prompt is empty");
  PromptLayout layout = lay_out_prompt(*core_, prompt);
  const bool is_ready = has_logits_ && layout.keys == layout_.keys && !options.on_logits;
  // Otherwise the last position is computed again, for its logits.
  const std::span<const Key> wanted = std::span(layout.keys).first(layout.keys.size() - (is_ready ? 0 : 1));
  const std::size_t kept =
      options.on_logits ? 0 : reusable(computed_keys(), wanted, core_->inventory().state.can_rewind());
  const bool resumes = paused_ && !options.on_logits && reusable(layout_.keys, layout.keys, true) >= paused_->end();

  adopt(prompt, std::move(layout));
  if (!resumes) paused_.reset();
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

std::span<const float> Sequence::logits(const std::stop_token& stop) {
  if (layout_.keys.empty()) fail(ErrorCode::invalid_argument, "the session is empty; prefill a prompt first");
  if (!has_logits_ && !paused_ && computed_ > 0 && computed_ + 1 == layout_.keys.size() &&
      !is_image(layout_.keys.back())) {
    run_generation_step(stop);
  } else if (!has_logits_) {
    catch_up({}, stop);
  }
  return logits_.as<const float>();
}

std::size_t Sequence::catch_up(const PrefillOptions& options, const std::stop_token& stop) {
  const std::size_t total = layout_.keys.size();
  const std::vector<std::size_t> snapshot_at = snapshot_positions();
  const auto take_turn = [&] {
    if (stop.stop_requested()) throw pipeline::Cancelled();
    return core_->queue().take_turn(stop);
  };

  std::size_t reused = 0;
  if (!options.on_logits) {
    const StepQueue::Turn turn = take_turn();
    if (const auto step = std::exchange(paused_, {}); step && is_worth_resuming(*step)) {
      reused = computed_ = step->first();
      run_prompt_step(step, nullptr, options, reused, stop);
    } else {
      reused = computed_ =
          core_->snapshots().restore(std::span(layout_.keys).first(total - 1), std::exchange(computed_, 0), state_);
    }
  }
  if (computed_ == 0) state_.clear();

  const ImageRows images(*core_, content_, layout_, computed_, stop);
  while (computed_ < total) {
    const auto forced_end = std::ranges::find_if(snapshot_at, [&](std::size_t position) {
      return position > computed_ && core_->snapshots().fits_only_on_disk(position);
    });
    // Steps of equal size: a short last one would read nearly as many experts as a full one.
    const std::size_t left = (forced_end != snapshot_at.end() ? *forced_end : total) - computed_;
    const std::size_t rows = divide_up(left, divide_up(left, core_->plan().batch));
    const StepQueue::Turn turn = take_turn();
    run_prompt_step(begin_prompt_step(rows, snapshot_at), &images, options, reused, stop);
  }
  has_logits_ = true;
  if (options.on_progress) options.on_progress(total - reused, total - reused);
  return reused;
}

/// After the first message, which many conversations share, and after the last two, where a retry or an edit parts.
/// A state that can be rewound serves all of those from the last.
std::vector<std::size_t> Sequence::snapshot_positions() const {
  std::vector<std::size_t> positions = layout_.boundaries;
  const std::size_t last = layout_.keys.size() - 1;
  if (positions.empty() || positions.back() > last) positions.push_back(last);
  std::erase_if(positions, [&](std::size_t position) { return position > last; });
  if (core_->inventory().state.can_rewind()) return {positions.back()};
  if (positions.size() > 3) positions.erase(positions.begin() + 1, positions.end() - 2);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return positions;
}

/// Not if another session has since left a snapshot that saves more.
bool Sequence::is_worth_resuming(const PromptStep& step) const {
  std::size_t sublayers = 0;
  for (const auto& layer : core_->model().layers) sublayers += layer.size();
  const std::size_t worth = step.first() + step.positions.size() * step.next_sublayer / sublayers;
  return !step.lost && core_->snapshots().most_served(std::span(layout_.keys).first(layout_.keys.size() - 1)) <= worth;
}

std::shared_ptr<PromptStep> Sequence::begin_prompt_step(std::size_t rows, std::span<const std::size_t> snapshot_at) {
  auto step = std::make_shared<PromptStep>();
  step->positions.reserve(rows);
  for (std::size_t count = computed_ + 1; count <= computed_ + rows; ++count) {
    const bool wanted = std::ranges::binary_search(snapshot_at, count);
    step->positions.push_back(
        {&state_, count - 1, wanted ? core_->snapshots().begin(std::span(layout_.keys).first(count), step) : nullptr});
  }
  return step;
}

void Sequence::run_prompt_step(const std::shared_ptr<PromptStep>& step, const ImageRows* images,
                               const PrefillOptions& options, std::size_t first_position, const std::stop_token& stop) {
  const std::size_t first = step->first();
  const std::size_t rows = step->positions.size();
  const std::size_t total = layout_.keys.size();
  const auto embed = [&](std::size_t row, std::span<float> out) {
    if (const Key key = layout_.keys[first + row]; is_image(key)) {
      std::ranges::copy(images->at(first + row), out.begin());
    } else {
      core_->steps().embed(static_cast<Token>(key), out);
    }
  };
  // A caller that wants every position's logits starts again anyway, so its step need not end its sublayer.
  const auto cancelled = [&] { return options.on_logits && stop.stop_requested(); };
  const auto pause = [&] { return !options.on_logits && stop.stop_requested(); };
  const auto before_layer = [&](std::size_t layer) {
    core_->governor().poll();
    if (options.on_progress)
      options.on_progress(first - first_position + rows * layer / core_->model().layers.size(), total - first_position);
  };
  const auto on_logits = [&](std::size_t row, std::span<const float> logits) {
    if (first + row + 1 == total) std::ranges::copy(logits, logits_.as<float>().begin());
    if (options.on_logits) options.on_logits(first + row, logits);
  };
  const std::size_t first_logits_row = options.on_logits ? 0 : total - 1 - first;

  try {
    if (!core_->steps().run_prompt_step(
            step, {.embed = embed, .cancelled = cancelled, .before_layer = before_layer, .pause = pause},
            first_logits_row, on_logits)) {
      paused_ = step;
      throw pipeline::Cancelled();
    }
    core_->snapshots().commit(state_, step.get());
    if (std::ranges::binary_search(snapshot_positions(), step->end())) {
      core_->snapshots().write(std::span(layout_.keys).first(step->end()), state_);
    }
  } catch (...) {
    drop_spoilt_state();
    throw;
  }
  computed_ += rows;
}

void Sequence::run_generation_step(const std::stop_token& stop) {
  NextToken next{{&state_, computed_}, static_cast<Token>(layout_.keys.back()), logits_.as<float>(), stop};
  try {
    core_->queue().step(next);
  } catch (...) {
    if (next.started) drop_spoilt_state();
    throw;
  }
  ++computed_;
  has_logits_ = true;
}

void Sequence::drop_spoilt_state() {
  if (!core_->inventory().state.can_rewind()) computed_ = 0;
}

std::vector<std::span<std::byte>> Sequence::saved_parts(std::size_t positions, bool with_logits) const {
  if (positions == 0) return {};
  std::vector<std::span<std::byte>> parts = state_.parts(positions);
  if (with_logits) parts.push_back(logits_.bytes());
  return parts;
}

void Sequence::save(const std::filesystem::path& file, std::string_view note) const {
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
  const StateFile saved(file, most_summary_bytes(core_->options().budget_bytes, core_->plan().context));
  const StateSummary& summary = saved.summary();
  if (summary.fingerprint != core_->fingerprint())
    fail(ErrorCode::bad_file, "{} was saved with another model", file.string());
  saved.verify();
  std::string note = summary.note;
  adopt(summary.content,
        PromptLayout(summary.content, core_->model().vocab, core_->tower().for_prompt(summary.content)));
  paused_.reset();
  computed_ = 0;
  has_logits_ = false;

  // Under another --kv or patch budget the content still opens, and its state is computed again.
  const std::size_t positions = summary.keys.size();
  const bool state_serves = summary.kv_f16 == core_->options().kv_f16 && positions > 0 &&
                            reusable(summary.keys, layout_.keys, false) == positions &&
                            summary.has_logits == (positions == layout_.keys.size());
  if (state_serves) {
    saved.read(saved_parts(positions, summary.has_logits));
    computed_ = positions;
    has_logits_ = summary.has_logits;
  }
  return note;
}

}  // namespace waste::engine
