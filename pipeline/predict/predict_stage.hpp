#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "pipeline/cache/expert_cache.hpp"
#include "pipeline/fetch/dispatcher.hpp"
#include "pipeline/predict/grades.hpp"
#include "pipeline/predict/hint_price.hpp"
#include "pipeline/routing.hpp"

namespace waste::pipeline {

/// Turns guesses into a queue of hints, measures how often they come true, and decides which are worth reading.
/// A bank is guessed at as each layer within reach is routed, and again between layers, when more is known.
/// Every call needs the monitor locked, and those that take the lock let go of it while the predictor runs.
class PredictStage {
 public:
  static std::size_t bytes(const Shape& shape, const PipelineOptions& options, std::size_t most_tokens);
  PredictStage(const Shape& shape, std::size_t most_tokens, ExpertCache& cache, Dispatcher& dispatcher);

  /// Whether the current step is a batch that is expected to use most experts.
  bool sweeping() const { return sweeping_; }

  /// Unless the step `goes_on` where the last left off, every guess is forgotten.
  void begin_step(std::size_t tokens, kernels::Arithmetic arithmetic, std::size_t first_bank, bool goes_on);
  /// Drops the queued hints, and scores the guesses that were made about this layer.
  void begin_layer(const Layer& layer, Routing& routing);
  /// Queues up to `room` hints for the banks after the layer's; after the last, for the next token's first.
  void predict(const Layer& layer, std::size_t room, Monitor::Lock& lock);
  void end_layer();
  /// Between layers: replaces the hints for the bank that comes next. False if it saw no need to.
  bool guess_again(std::size_t bank, std::size_t tokens, Predictor predictor, std::size_t room, Monitor::Lock& lock);
  /// Whether guess_again() has found the expert unlikely.
  bool doubts(ExpertId id) const;

  std::size_t queued() const { return hints_.size() - next_; }
  /// Drops the weakest hints beyond `room`.
  void trim(std::size_t room);
  /// The best hint that is not cached.
  std::optional<ExpertId> best_hint();

  std::vector<double> precision() const;

 private:
  struct Guess {
    std::uint32_t expert;
    Grade grade;
    float chance = 0;
  };

  /// What one source guessed about one bank.
  struct Forecast {
    std::optional<std::size_t> bank;
    std::vector<Guess> guesses;       ///< surest first; only of experts that would have to be read
    std::vector<std::uint32_t> best;  ///< the first tokens' best guesses, [token][rank]
    std::size_t best_width = 0;
  };

  struct Tally {
    double right = 0;
    double total = 0;
  };

  void note_batch(std::size_t tokens, kernels::Arithmetic arithmetic);
  HintPrice& price() { return prices_[static_cast<std::size_t>(arithmetic_)]; }
  bool worth_predicting(std::size_t bank);
  Forecast& forecast(std::size_t bank, std::size_t distance);
  Guesses ask(Predictor predictor, std::size_t bank, std::size_t tokens, Monitor::Lock& lock);
  void record(Forecast& made, const Guesses& guesses);
  void record_habits(Forecast& made);
  void score(Forecast& made, TrackRecord& record, std::size_t bank, Routing& routing);
  void measure_precision(const Forecast& made, Tally& tally, const Layer& layer) const;
  void queue_forecast(Forecast& made, const TrackRecord& record, bool better_guess_follows);
  void queue_whole_bank(std::size_t bank);
  bool hold_if_cached(ExpertId id);

  const Shape& shape_;
  ExpertCache& cache_;
  Dispatcher& dispatcher_;
  Monitor& monitor_;
  const PipelineOptions& options_;
  std::size_t distance_;

  kernels::Arithmetic arithmetic_ = kernels::Arithmetic::matvec;
  double coverage_ = 0;  ///< the share of a bank that the batch is expected to use
  bool sweeping_ = false;
  std::array<HintPrice, 2> prices_;  ///< by arithmetic
  double starved_before_s_ = 0;      ///< as the layer began
  bool layer_reads_ = false;
  bool is_guessed_again_ = false;  ///< the host did so before this layer, and presumably will before the next

  std::vector<std::uint32_t> ids_;
  std::vector<float> margins_;
  std::vector<std::uint32_t> votes_;   ///< by expert; zero between calls
  std::vector<std::uint32_t> places_;  ///< by expert: where its Guess is
  std::vector<Forecast> forecasts_;    ///< by bank and distance
  std::vector<TrackRecord> records_;   ///< by distance
  std::vector<Tally> precision_;       ///< by distance
  Forecast latest_;                    ///< guess_again()'s
  TrackRecord latest_record_;
  Forecast habitual_;  ///< for the first bank, before the token is known
  TrackRecord habitual_record_;
  std::vector<ExpertId> hints_;
  std::size_t next_ = 0;
};

}  // namespace waste::pipeline
