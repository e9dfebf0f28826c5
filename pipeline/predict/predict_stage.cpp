#include "pipeline/predict/predict_stage.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

namespace waste::pipeline {
namespace {

using kernels::Arithmetic;

constexpr std::size_t scored_tokens = 8;
constexpr std::uint32_t no_guess = std::numeric_limits<std::uint32_t>::max();

bool prefetches(const PipelineOptions& options) { return !options.serial && options.prefetch_distance > 0; }

std::size_t reach(const Shape& shape, const PipelineOptions& options) {
  return !prefetches(options) || shape.bank_experts.empty()
             ? 0
             : std::min(options.prefetch_distance, shape.bank_experts.size() - 1);
}

// Left to adapt, generation looks a little past top_k, where a fast disk can still gain.
std::size_t guess_width(const Shape& shape, const PipelineOptions& options, Arithmetic arithmetic) {
  const std::size_t adaptive = shape.top_k + (arithmetic == Arithmetic::matvec ? shape.top_k / 2 : 0);
  return std::min(options.prefetch_width > 0 ? options.prefetch_width : adaptive, shape.largest_bank());
}

std::size_t most_guesses(const Shape& shape, const PipelineOptions& options, std::size_t most_tokens) {
  return most_tokens * guess_width(shape, options, Arithmetic::matvec);
}

std::size_t most_hints(const Shape& shape, const PipelineOptions& options) {
  return (reach(shape, options) + 2) * shape.largest_bank();
}

}  // namespace

std::size_t PredictStage::bytes(const Shape& shape, const PipelineOptions& options, std::size_t most_tokens) {
  const std::size_t distance = reach(shape, options);
  const std::size_t forecast_bytes =
      sizeof(Forecast) + shape.largest_bank() * sizeof(Guess) + scored_tokens * shape.top_k * sizeof(std::uint32_t);
  return 2 * (most_guesses(shape, options, most_tokens) + shape.largest_bank()) * sizeof(std::uint32_t) +
         (distance * distance + 2) * forecast_bytes + distance * (sizeof(TrackRecord) + sizeof(Tally)) +
         most_hints(shape, options) * sizeof(ExpertId);
}

PredictStage::PredictStage(const Shape& shape, std::size_t most_tokens, ExpertCache& cache, Dispatcher& dispatcher)
    : shape_(shape),
      cache_(cache),
      dispatcher_(dispatcher),
      monitor_(dispatcher.monitor()),
      options_(dispatcher.options()),
      distance_(reach(shape, options_)),
      votes_(shape.largest_bank()),
      places_(shape.largest_bank()),
      forecasts_(distance_ * distance_),
      records_(distance_),
      precision_(distance_) {
  const auto reserve = [&](Forecast& each) {
    each.guesses.reserve(shape.largest_bank());
    each.best.reserve(scored_tokens * shape.top_k);
  };
  std::ranges::for_each(forecasts_, reserve);
  reserve(latest_);
  reserve(habitual_);
  ids_.reserve(most_guesses(shape, options_, most_tokens));
  margins_.reserve(ids_.capacity());
  hints_.reserve(most_hints(shape, options_));
}

PredictStage::Forecast& PredictStage::forecast(std::size_t bank, std::size_t distance) {
  return forecasts_[bank % distance_ * distance_ + distance - 1];
}

void PredictStage::note_batch(std::size_t tokens, Arithmetic arithmetic) {
  if (shape_.bank_experts.empty()) return;
  arithmetic_ = arithmetic;
  const double share = static_cast<double>(shape_.top_k) / static_cast<double>(shape_.largest_bank());
  coverage_ = arithmetic == Arithmetic::matmul ? 1 - std::pow(1 - share, static_cast<double>(tokens)) : 0;
  sweeping_ = coverage_ > 0.85;
}

void PredictStage::begin_step(std::size_t tokens, Arithmetic arithmetic, std::size_t first_bank, bool goes_on) {
  note_batch(tokens, arithmetic);
  if (!goes_on) {
    trim(0);
    for (Forecast& each : forecasts_) each.bank.reset();
    latest_.bank.reset();
    habitual_.bank.reset();
  }
  const bool is_forecast = first_bank > 0 && goes_on;
  if (!sweeping_ || !prefetches(options_) || is_forecast || first_bank >= shape_.bank_experts.size()) return;
  trim(0);
  queue_whole_bank(first_bank);
  trim(options_.fetch_queue);
}

void PredictStage::begin_layer(const Layer& layer, Routing& routing) {
  note_batch(layer.input.count, layer.arithmetic);
  trim(0);
  starved_before_s_ = monitor_.starved.total_s();
  layer_reads_ = std::ranges::any_of(routing.jobs(), [](const Job& job) { return job.phase() < Job::Phase::up; });
  is_guessed_again_ = latest_.bank == layer.bank;
  for (std::size_t distance = 1; distance <= distance_; ++distance) {
    Forecast& made = forecast(layer.bank, distance);
    if (made.bank == layer.bank) measure_precision(made, precision_[distance - 1], layer);
    score(made, records_[distance - 1], layer.bank, routing);
  }
  score(latest_, latest_record_, layer.bank, routing);
  score(habitual_, habitual_record_, layer.bank, routing);
}

void PredictStage::end_layer() {
  price().note_layer(layer_reads_ ? monitor_.starved.total_s() - starved_before_s_ : 0,
                     dispatcher_.service_s(shape_.record_bytes));
}

void PredictStage::score(Forecast& made, TrackRecord& record, std::size_t bank, Routing& routing) {
  if (made.bank != bank) return;
  for (const Guess& guess : made.guesses) {
    record.note(guess.grade, routing.find({static_cast<std::uint32_t>(bank), guess.expert}) != nullptr);
  }
  made.bank.reset();
}

void PredictStage::measure_precision(const Forecast& made, Tally& tally, const Layer& layer) const {
  for (std::size_t guess = 0; guess < made.best.size() && guess / made.best_width < layer.input.count; ++guess) {
    if (made.best[guess] == no_guess) continue;
    const auto chosen = layer.ids.subspan(guess / made.best_width * shape_.top_k, shape_.top_k);
    tally.right += static_cast<double>(std::ranges::count(chosen, made.best[guess]));
    tally.total += 1;
  }
}

bool PredictStage::worth_predicting(std::size_t bank) {
  return prefetches(options_) && bank < shape_.bank_experts.size() && cache_.limit() > shape_.top_k &&
         cache_.cached_of(bank) < shape_.bank_experts[bank] &&
         (sweeping_ || options_.prefetch_width > 0 || price().hints_can_help());
}

void PredictStage::predict(const Layer& layer, std::size_t room, Monitor::Lock& lock) {
  for (std::size_t distance = 1; distance <= distance_; ++distance) {
    const std::size_t bank = layer.bank + distance;
    if (!worth_predicting(bank)) continue;
    if (layer.predictor) {
      Forecast& made = forecast(bank, distance);
      record(made, ask(layer.predictor, bank, layer.input.count, lock));
      queue_forecast(made, records_[distance - 1], is_guessed_again_ || distance > 1);
    } else if (sweeping_) {
      queue_whole_bank(bank);
    }
    trim(room);
  }
  const bool ends_token = layer.bank + 1 == shape_.bank_experts.size() && arithmetic_ == Arithmetic::matvec;
  if (ends_token && options_.prefetch_width == 0 && worth_predicting(0)) {
    record_habits(habitual_);
    queue_forecast(habitual_, habitual_record_, false);
    trim(room);
  }
}

bool PredictStage::guess_again(std::size_t bank, std::size_t tokens, Predictor predictor, std::size_t room,
                               Monitor::Lock& lock) {
  if (sweeping_ || !worth_predicting(bank)) return false;
  record(latest_, ask(predictor, bank, tokens, lock));
  hints_.erase(hints_.begin(), hints_.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_, 0)));
  std::erase_if(hints_, [bank](ExpertId id) { return id.bank == bank; });
  const auto later = static_cast<std::ptrdiff_t>(hints_.size());
  queue_forecast(latest_, latest_record_, false);
  std::rotate(hints_.begin(), hints_.begin() + later, hints_.end());
  trim(room);
  return true;
}

// What has been begun is cheaper to finish than it was to begin, so it is given up only at half the chance.
bool PredictStage::doubts(ExpertId id) const {
  const auto guess = std::ranges::find(latest_.guesses, id.expert, &Guess::expert);
  const double least = prices_[static_cast<std::size_t>(arithmetic_)].least_chance(false);
  return guess == latest_.guesses.end() || (options_.prefetch_width == 0 && guess->chance < least / 2);
}

Guesses PredictStage::ask(Predictor predictor, std::size_t bank, std::size_t tokens, Monitor::Lock& lock) {
  const std::size_t width = std::min(guess_width(shape_, options_, arithmetic_), shape_.bank_experts[bank]);
  lock.unlock();
  const auto start = Clock::now();
  ids_.assign(tokens * width, no_guess);
  margins_.assign(ids_.size(), std::numeric_limits<float>::quiet_NaN());
  const Guesses guesses{bank, width, ids_, margins_};
  predictor(guesses);
  const auto end = Clock::now();
  lock.lock();
  monitor_.stage(Stage::predict).busy_s += seconds(end - start);
  if (monitor_.tracer) monitor_.tracer->span("predict", {Track::Kind::worker}, start, end, static_cast<int>(bank));
  return guesses;
}

void PredictStage::record(Forecast& made, const Guesses& guesses) {
  made.bank = guesses.bank;
  made.best_width = std::min(guesses.width, shape_.top_k);
  made.best.clear();
  made.guesses.clear();
  for (std::size_t guess = 0; guess < guesses.ids.size(); ++guess) {
    const std::uint32_t expert = guesses.ids[guess];
    const std::size_t rank = guess % guesses.width;
    const bool valid = expert < shape_.bank_experts[guesses.bank];
    if (rank < made.best_width && guess / guesses.width < scored_tokens) made.best.push_back(valid ? expert : no_guess);
    if (!valid) continue;
    const std::uint32_t votes = ++votes_[expert];
    const float margin = guesses.margins[guess];
    const Grade alone = std::isnan(margin) ? Grade::by_rank(rank) : Grade::by_margin(margin);
    const Grade grade = arithmetic_ == Arithmetic::matmul ? Grade::by_votes(votes) : alone;
    if (votes == 1) {
      places_[expert] = static_cast<std::uint32_t>(made.guesses.size());
      made.guesses.push_back({expert, grade});
    }
    Grade& best = made.guesses[places_[expert]].grade;
    best = std::min(best, grade);
  }
  for (const Guess& guess : made.guesses) votes_[guess.expert] = 0;
}

// Until the head has chosen the next token, all that is known of its first bank is what the last few tokens chose.
void PredictStage::record_habits(Forecast& made) {
  made.bank = 0;
  made.guesses.clear();
  for (std::uint32_t expert = 0; expert < shape_.bank_experts[0]; ++expert) {
    constexpr float least_score = 0.25F;
    const float score = cache_.usage().score({0, expert});
    if (score >= least_score) made.guesses.push_back({expert, Grade::by_habit(score)});
  }
}

/// Whether it is cached without a hint's help.
bool PredictStage::hold_if_cached(ExpertId id) {
  Slot* slot = cache_.find(id);
  if (slot != nullptr && slot->hold == Slot::Hold::none) cache_.hold(*slot, Slot::Hold::predicted);
  return slot != nullptr && slot->hold != Slot::Hold::hinted;
}

// Only guesses about experts that must be read are scored: those are the hard ones.
void PredictStage::queue_forecast(Forecast& made, const TrackRecord& record, bool better_guess_follows) {
  const auto bank = static_cast<std::uint32_t>(made.bank.value_or(0));
  std::erase_if(made.guesses, [&](const Guess& guess) { return hold_if_cached({bank, guess.expert}); });
  for (Guess& guess : made.guesses) {
    constexpr float lately_used = 0.02F;
    if (cache_.usage().score({bank, guess.expert}) < lately_used) guess.grade = guess.grade.of_stranger();
    guess.chance = record.chance(guess.grade, coverage_);
  }
  std::ranges::sort(made.guesses, {},
                    [](const Guess& guess) { return std::tuple(-guess.chance, guess.grade, guess.expert); });
  const double least = sweeping_ ? 0.5 : price().least_chance(better_guess_follows);
  for (const Guess& guess : made.guesses) {
    if (options_.prefetch_width > 0 || guess.chance >= least) hints_.push_back({bank, guess.expert});
  }
}

void PredictStage::queue_whole_bank(std::size_t bank) {
  for (std::uint32_t expert = 0; expert < shape_.bank_experts[bank]; ++expert) {
    const ExpertId id{static_cast<std::uint32_t>(bank), expert};
    if (!hold_if_cached(id)) hints_.push_back(id);
  }
}

void PredictStage::trim(std::size_t room) {
  if (queued() > room) hints_.resize(next_ + room);
  if (queued() == 0) hints_.resize(next_ = 0);
}

std::optional<ExpertId> PredictStage::best_hint() {
  while (next_ < hints_.size() && cache_.find(hints_[next_]) != nullptr) ++next_;
  return queued() > 0 ? std::optional(hints_[next_]) : std::nullopt;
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
