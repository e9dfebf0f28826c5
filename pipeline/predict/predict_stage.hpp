#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "pipeline/cache/expert_cache.hpp"
#include "pipeline/fetch/dispatcher.hpp"
#include "pipeline/predict/layer_timer.hpp"
#include "pipeline/routing.hpp"

namespace waste::pipeline {

/// Turns a predictor's guesses into a queue of hints, measures how often they come true, and decides which are worth
/// reading. Every call needs the monitor locked.
class PredictStage {
 public:
  static std::size_t bytes(const Shape& shape, const PipelineOptions& options, std::size_t most_tokens);
  PredictStage(const Shape& shape, std::size_t most_tokens, ExpertCache& cache, Dispatcher& dispatcher);

  /// Whether the current step is a batch that is expected to use most experts.
  bool sweeping() const { return sweeping_; }

  void begin_step(std::size_t tokens, kernels::Arithmetic arithmetic);
  /// Drops the queued hints, and scores the guesses that were made about this layer.
  void begin_layer(const Layer& layer, Routing& routing);
  /// Queues up to `room` hints for the banks after the layer's. Lets go of the lock while the predictor runs.
  void predict(const Layer& layer, std::size_t room, Monitor::Lock& lock);
  void end_layer();

  std::size_t queued() const { return hints_.size() - next_; }
  /// Drops the weakest hints beyond `room`.
  void trim(std::size_t room);
  /// The best hint that is not cached, if reading it now is expected to pay.
  std::optional<ExpertId> best_hint();

  std::vector<double> precision() const;

 private:
  /// Guesses are graded, 0 being the surest: a few tokens' by their best rank, a batch's by how many tokens agree.
  using Grade = std::uint8_t;
  static constexpr Grade ranks = 32;
  static constexpr Grade vote_levels = 6;
  static constexpr Grade grades = ranks + vote_levels;
  static constexpr Grade ungraded = grades;

  struct Tally {
    double right = 0;
    double total = 0;
  };

  /// What was guessed about one bank from one distance.
  struct Forecast {
    std::optional<std::size_t> bank;
    std::vector<Grade> grade;         ///< by expert, for those that were not cached
    std::vector<std::uint32_t> best;  ///< the first tokens' best guesses, [token][rank]
    std::size_t best_width = 0;
  };

  struct Hint {
    ExpertId id;
    float chance = 0;
  };

  double compute_clock_s() const;
  void note_batch(std::size_t tokens, kernels::Arithmetic arithmetic);
  bool worth_predicting(std::size_t bank);
  Forecast& forecast(std::size_t bank, std::size_t distance);
  Tally& tally(std::size_t distance, Grade grade) { return tallies_[(distance - 1) * grades + grade]; }
  std::span<const std::uint32_t> ask(const Layer& layer, std::size_t bank, Monitor::Lock& lock);
  void record(Forecast& made, std::span<const std::uint32_t> guesses, const Layer& layer);
  void score(Forecast& made, std::size_t distance, const Layer& layer, Routing& routing);
  void queue_forecast(Forecast& made, std::size_t distance, std::size_t room);
  void queue_whole_bank(std::size_t bank, std::size_t room);
  bool hold_if_cached(ExpertId id);

  const Shape& shape_;
  ExpertCache& cache_;
  Dispatcher& dispatcher_;
  Monitor& monitor_;
  const PipelineOptions& options_;
  std::size_t distance_;

  LayerTimer layer_timer_;
  double coverage_ = 0;  ///< the share of a bank that the batch is expected to use
  bool sweeping_ = false;
  double reads_per_layer_ = 0;

  std::vector<std::uint32_t> guesses_;
  std::vector<std::uint32_t> votes_;
  std::vector<Forecast> forecasts_;
  std::vector<Tally> tallies_;    ///< by distance and grade, fading
  std::vector<Tally> precision_;  ///< by distance
  std::vector<Hint> hints_;
  std::size_t next_ = 0;
};

}  // namespace waste::pipeline
