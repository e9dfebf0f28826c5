#pragma once
// What sessions ask the model to compute.

#include <cstddef>
#include <exception>
#include <span>
#include <stop_token>

#include "model/step.hpp"
#include "waste/tokenizer.hpp"

namespace waste::engine {

/// One sequence's part in a generation step.
struct NextToken {
  model::Position position;       ///< of the first token
  std::span<const Token> tokens;  ///< a certain one, then up to model::most_tentative_rows guesses
  std::span<float> logits;        ///< a row for each token
  std::stop_token stop;
  std::span<const Token> earlier = {};  ///< the sequence's tokens before these

  // Set by the queue.
  bool started = false;
  bool done = false;
  std::exception_ptr error;
  std::size_t rows = 0;      ///< the tokens that were served: at least one, and the guesses that there was room for
  double seconds = 0;        ///< that the step took
  std::size_t sessions = 0;  ///< that shared it
};

/// Consecutive positions of one prompt, on their way through the sublayers. Only the queue may touch it while it is
/// enrolled there.
struct PromptStep {
  std::span<const model::Position> positions;
  kernels::Rows stream;
  std::size_t sublayer = 0;  ///< the first that some rows have yet to pass
  std::size_t row = 0;       ///< the first of those rows
  std::exception_ptr error;

  // For choosing slices.
  double served_s = 0;
  std::size_t slices_waited = 0;  ///< for others to catch up with it
  double dense_row_s = 0;         ///< a row's time in its slowest recent sublayer without experts; 0 if unknown
  double experts_row_s = 0;       ///< the same in the last one with experts

  std::size_t rows() const { return positions.size(); }
};

/// A prompt's part in a slice: its next `rows` rows.
struct SliceShare {
  PromptStep* step = nullptr;
  std::size_t rows = 0;
  std::exception_ptr error;
};

}  // namespace waste::engine
