#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "engine/draft/drafter.hpp"

namespace waste::engine {

/// Decides how much of a draft a step checks: what gives the most tokens a second, by how often such guesses have been
/// right and by what an extra row has cost. It learns the first from every token, checked or not, so it needs no
/// trials to notice that guessing would pay again.
class DraftPolicy {
 public:
  /// `setting` is EngineOptions::draft. An engine that `streams` reads more experts for more rows.
  DraftPolicy(std::optional<std::size_t> setting, bool streams);

  bool is_off() const { return setting_ == 0; }
  std::size_t worth_checking(const Draft& draft) const;

  /// Of a draft's first guess.
  void note_guess(std::size_t grade, bool was_right);
  /// A step in which the session had `rows`, and which so many `sessions` shared.
  void note_step(std::size_t rows, std::size_t sessions, double seconds);

 private:
  std::optional<std::size_t> setting_;
  std::array<double, Draft::grades> chance_;
  double usual_row_cost_;
  double row_cost_;        ///< of each row after the first, as a share of a step of one
  double lone_row_s_ = 0;  ///< a step of one row; 0 until there has been one
  std::size_t sessions_ = 1;
};

}  // namespace waste::engine
