#pragma once
// Guesses are sorted into grades, and each grade's chance is learnt from how often it has come true.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace waste::pipeline {

/// Within each kind, a lower grade is surer.
class Grade {
 public:
  static constexpr std::size_t levels = 24;
  static constexpr std::size_t count = 2 * 4 * levels;

  /// Quarters of a standard error, from +4 down to -2.
  static Grade by_margin(float margin) { return {Kind::margin, (top_margin - margin) * steps_per_error}; }
  static Grade by_rank(std::size_t rank) { return {Kind::rank, static_cast<float>(rank)}; }
  /// By how many of a batch's tokens agree.
  static Grade by_votes(std::uint32_t votes) { return {Kind::votes, 6 - static_cast<float>(std::bit_width(votes))}; }
  /// By the cache policy's score.
  static Grade by_habit(float score) { return {Kind::habit, 4 - 2 * std::log2(score)}; }

  /// Of two like guesses, the one at an expert that has lately been used comes true more often.
  Grade of_stranger() const {
    Grade grade = *this;
    grade.is_stranger_ = true;
    return grade;
  }

  std::size_t index() const { return 2 * std::size_t{index_} + (is_stranger_ ? 1 : 0); }
  auto operator<=>(const Grade&) const = default;

  /// The chance to assume before any has been seen.
  double prior() const {
    const auto kind = static_cast<Kind>(index_ / levels);
    if (kind != Kind::margin) return kind == Kind::habit ? 0.25 : 0.5;
    const double margin = top_margin - (index_ + 0.5) / steps_per_error;
    return std::erfc(-margin / 2) / 2;
  }

 private:
  enum class Kind : std::uint8_t { margin, rank, votes, habit };
  static constexpr float top_margin = 4;
  static constexpr float steps_per_error = 4;

  Grade(Kind kind, float level)
      : index_(static_cast<std::uint8_t>(static_cast<std::size_t>(kind) * levels +
                                         (level > 0 ? static_cast<std::size_t>(std::min(level, levels - 1.0F)) : 0))) {}

  std::uint8_t index_;
  bool is_stranger_ = false;
};

/// How often the guesses of one source have lately come true.
class TrackRecord {
 public:
  void note(Grade grade, bool right) {
    constexpr float fade = 0.99F;
    Tally& seen = tallies_[grade.index()];
    seen.right = seen.right > 1e-20F ? seen.right * fade : 0;
    seen.right += right ? 1 : 0;
    seen.total = seen.total * fade + 1;
  }

  /// `least_prior` is what a guess at random would have.
  float chance(Grade grade, double least_prior) const {
    constexpr double weight = 3;  // of the prior, in guesses
    const Tally& seen = tallies_[grade.index()];
    return static_cast<float>((seen.right + weight * std::max(grade.prior(), least_prior)) / (seen.total + weight));
  }

 private:
  struct Tally {
    float right = 0;
    float total = 0;
  };
  std::array<Tally, Grade::count> tallies_{};
};

}  // namespace waste::pipeline
