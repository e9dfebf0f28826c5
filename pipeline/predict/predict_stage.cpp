#include "pipeline/predict/predict_stage.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace waste::pipeline {
namespace {

constexpr std::size_t scored_tokens = 8;
constexpr std::uint32_t no_guess = std::numeric_limits<std::uint32_t>::max();

std::size_t reach(const Shape& shape, const PipelineOptions& options) {
  return options.serial || shape.bank_experts.empty()
             ? 0
             : std::min(options.prefetch_distance, shape.bank_experts.size() - 1);
}

// Left to adapt, generation looks a little past top_k, where a fast disk can still gain.
std::size_t guess_width(const Shape& shape, const PipelineOptions& options, kernels::Arithmetic arithmetic) {
  const std::size_t adaptive = shape.top_k + (arithmetic == kernels::Arithmetic::matvec ? shape.top_k / 2 : 0);
  return std::min(options.prefetch_width > 0 ? options.prefetch_width : adaptive, shape.largest_bank());
}

std::size_t most_guesses(const Shape& shape, const PipelineOptions& options, std::size_t most_tokens) {
  return most_tokens * guess_width(shape, options, kernels::Arithmetic::matvec);
}

std::size_t most_hints(const Shape& shape, const PipelineOptions& options) {
  return std::max<std::size_t>(reach(shape, options), 1) * shape.largest_bank();
}

}  // namespace

std::size_t PredictStage::bytes(const Shape& shape, const PipelineOptions& options, std::size_t most_tokens) {
  const std::size_t distance = reach(shape, options);
  const std::size_t forecast_bytes =
      sizeof(Forecast) + shape.largest_bank() + scored_tokens * shape.top_k * sizeof(std::uint32_t);
  return (most_guesses(shape, options, most_tokens) + shape.largest_bank()) * sizeof(std::uint32_t) +
         distance * (distance * forecast_bytes + (grades + 1) * sizeof(Tally)) +
         most_hints(shape, options) * sizeof(Hint);
}

PredictStage::PredictStage(const Shape& shape, std::size_t most_tokens, ExpertCache& cache, Dispatcher& dispatcher)
    : shape_(shape),
      cache_(cache),
      dispatcher_(dispatcher),
      monitor_(dispatcher.monitor()),
      options_(dispatcher.options()),
      distance_(reach(shape, options_)),
      votes_(shape.largest_bank()),
      forecasts_(distance_ * distance_),
      tallies_(distance_ * grades),
      precision_(distance_) {
  for (Forecast& each : forecasts_) {
    each.grade.resize(shape.largest_bank());
    each.best.reserve(scored_tokens * shape.top_k);
  }
  guesses_.reserve(most_guesses(shape, options_, most_tokens));
  hints_.reserve(most_hints(shape, options_));
}

double PredictStage::compute_clock_s() const {
  return seconds(Clock::now().time_since_epoch()) - monitor_.starved.total_s();
}

PredictStage::Forecast& PredictStage::forecast(std::size_t bank, std::size_t distance) {
  return forecasts_[bank % distance_ * distance_ + distance - 1];
}

void PredictStage::note_batch(std::size_t tokens, kernels::Arithmetic arithmetic) {
  if (shape_.bank_experts.empty()) return;
  const double share = static_cast<double>(shape_.top_k) / static_cast<double>(shape_.largest_bank());
  coverage_ = arithmetic == kernels::Arithmetic::matmul ? 1 - std::pow(1 - share, static_cast<double>(tokens)) : 0;
  sweeping_ = coverage_ > 0.85;
  trim(0);
}

void PredictStage::begin_step(std::size_t tokens, kernels::Arithmetic arithmetic) {
  note_batch(tokens, arithmetic);
  layer_timer_.begin_step();
  for (Forecast& each : forecasts_) each.bank.reset();
  if (sweeping_ && options_.prefetch_distance > 0 && !options_.serial) queue_whole_bank(0, options_.fetch_queue);
}

void PredictStage::begin_layer(const Layer& layer, Routing& routing) {
  note_batch(layer.input.count, layer.arithmetic);
  layer_timer_.begin_layer(compute_clock_s(), layer.input.count, layer.arithmetic);
  const auto reads = std::ranges::count_if(routing.jobs(), [](const Job& job) { return !job.slot || job.early; });
  reads_per_layer_ += (static_cast<double>(reads) - reads_per_layer_) / 16;
  for (std::size_t distance = 1; distance <= distance_; ++distance) {
    if (Forecast& made = forecast(layer.bank, distance); made.bank == layer.bank) score(made, distance, layer, routing);
  }
}

void PredictStage::end_layer() { layer_timer_.end_layer(compute_clock_s()); }

void PredictStage::score(Forecast& made, std::size_t distance, const Layer& layer, Routing& routing) {
  constexpr double fade = 0.99;
  for (std::uint32_t expert = 0; expert < made.grade.size(); ++expert) {
    if (made.grade[expert] == ungraded) continue;
    Tally& seen = tally(distance, made.grade[expert]);
    seen.right = seen.right * fade + (routing.find({static_cast<std::uint32_t>(layer.bank), expert}) ? 1 : 0);
    seen.total = seen.total * fade + 1;
  }
  for (std::size_t guess = 0; guess < made.best.size() && guess / made.best_width < layer.input.count; ++guess) {
    if (made.best[guess] == no_guess) continue;
    const auto chosen = layer.ids.subspan(guess / made.best_width * shape_.top_k, shape_.top_k);
    precision_[distance - 1].right += static_cast<double>(std::ranges::count(chosen, made.best[guess]));
    precision_[distance - 1].total += 1;
  }
  made.bank.reset();
}

bool PredictStage::worth_predicting(std::size_t bank) {
  constexpr double negligible_reads = 0.02;
  if (cache_.limit() <= shape_.top_k) return false;
  if (options_.prefetch_width == 0 && reads_per_layer_ < negligible_reads) return false;
  for (std::uint32_t expert = 0; expert < shape_.bank_experts[bank]; ++expert) {
    if (cache_.find({static_cast<std::uint32_t>(bank), expert}) == nullptr) return true;
  }
  return false;
}

void PredictStage::predict(const Layer& layer, std::size_t room, Monitor::Lock& lock) {
  for (std::size_t distance = 1; distance <= distance_; ++distance) {
    const std::size_t bank = layer.bank + distance;
    if (bank >= shape_.bank_experts.size() || !worth_predicting(bank)) continue;
    if (layer.predictor) {
      const auto guesses = ask(layer, bank, lock);
      Forecast& made = forecast(bank, distance);
      made.bank = bank;
      record(made, guesses, layer);
      queue_forecast(made, distance, room);
    } else if (sweeping_) {
      queue_whole_bank(bank, room);
    }
  }
}

std::span<const std::uint32_t> PredictStage::ask(const Layer& layer, std::size_t bank, Monitor::Lock& lock) {
  const std::size_t width = std::min(guess_width(shape_, options_, layer.arithmetic), shape_.bank_experts[bank]);
  lock.unlock();
  const auto start = Clock::now();
  guesses_.assign(layer.input.count * width, no_guess);
  layer.predictor(bank, width, guesses_);
  const auto end = Clock::now();
  lock.lock();
  monitor_.stage(Stage::predict).busy_s += seconds(end - start);
  if (monitor_.tracer) monitor_.tracer->span("predict", {Track::Kind::worker}, start, end, static_cast<int>(bank));
  return guesses_;
}

void PredictStage::record(Forecast& made, std::span<const std::uint32_t> guesses, const Layer& layer) {
  const std::size_t width = guesses.size() / layer.input.count;
  made.best_width = std::min(width, shape_.top_k);
  made.best.clear();
  std::ranges::fill(made.grade, ungraded);
  std::ranges::fill(votes_, 0);
  for (std::size_t guess = 0; guess < guesses.size(); ++guess) {
    const std::uint32_t expert = guesses[guess];
    const std::size_t rank = guess % width;
    const bool valid = expert < shape_.bank_experts[*made.bank];
    if (rank < made.best_width && guess / width < scored_tokens) made.best.push_back(valid ? expert : no_guess);
    if (!valid) continue;
    const std::size_t level = std::min<std::size_t>(std::bit_width(++votes_[expert]), vote_levels);
    const std::size_t grade =
        layer.arithmetic == kernels::Arithmetic::matmul ? grades - level : std::min<std::size_t>(rank, ranks - 1);
    made.grade[expert] = std::min(made.grade[expert], static_cast<Grade>(grade));
  }
}

bool PredictStage::hold_if_cached(ExpertId id) {
  Slot* slot = cache_.find(id);
  if (slot != nullptr) slot->hold = std::max(slot->hold, Slot::Hold::predicted);
  return slot != nullptr;
}

// Only guesses about experts that are not cached are graded: those are the hard ones, and the only ones ever read.
void PredictStage::queue_forecast(Forecast& made, std::size_t distance, std::size_t room) {
  const auto first = static_cast<std::ptrdiff_t>(hints_.size());
  for (std::uint32_t expert = 0; expert < made.grade.size(); ++expert) {
    const ExpertId id{static_cast<std::uint32_t>(*made.bank), expert};
    if (made.grade[expert] == ungraded) continue;
    if (hold_if_cached(id)) {
      made.grade[expert] = ungraded;
    } else {
      const Tally& seen = tally(distance, made.grade[expert]);
      const double prior = std::max(coverage_, 0.5);
      hints_.push_back({id, static_cast<float>((seen.right + 2 * prior) / (seen.total + 2))});
    }
  }
  std::sort(hints_.begin() + first, hints_.end(), [&](const Hint& a, const Hint& b) {
    return std::pair(made.grade[a.id.expert], a.id.expert) < std::pair(made.grade[b.id.expert], b.id.expert);
  });
  trim(room);
}

void PredictStage::queue_whole_bank(std::size_t bank, std::size_t room) {
  for (std::uint32_t expert = 0; expert < shape_.bank_experts[bank]; ++expert) {
    const ExpertId id{static_cast<std::uint32_t>(bank), expert};
    if (!hold_if_cached(id)) hints_.push_back({id, static_cast<float>(coverage_)});
  }
  trim(room);
}

void PredictStage::trim(std::size_t room) {
  if (queued() > room) hints_.resize(next_ + room);
  if (queued() == 0) hints_.resize(next_ = 0);
}

std::optional<ExpertId> PredictStage::best_hint() {
  while (next_ < hints_.size() && cache_.find(hints_[next_].id) != nullptr) ++next_;
  if (queued() == 0) return std::nullopt;
  if (options_.prefetch_width > 0) return hints_[next_].id;
  // A trunk stream that is behind will use whatever time the disk has.
  if (!sweeping_ && dispatcher_.in_flight(Urgency::ahead) > 0) return std::nullopt;

  const double read_s = dispatcher_.service_s(shape_.record_bytes);
  const double certain_s = dispatcher_.backlog_s(Urgency::demand) + dispatcher_.backlog_s(Urgency::ahead);
  const double idle_s = layer_timer_.idle_s(compute_clock_s(), certain_s) - dispatcher_.backlog_s(Urgency::hint);
  for (std::size_t index = next_; index < hints_.size(); ++index) {
    const Hint& hint = hints_[index];
    if (hint_pays(hint.chance, read_s, idle_s) && cache_.find(hint.id) == nullptr) return hint.id;
  }
  return std::nullopt;
}

std::vector<double> PredictStage::precision() const {
  std::vector<double> shares;
  for (const Tally& seen : precision_) {
    if (seen.total == 0) break;
    shares.push_back(seen.right / seen.total);
  }
  return shares;
}

}  // namespace waste::pipeline
