#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

#include "kernels/float_kernels.hpp"
#include "kernels/rows.hpp"
#include "pipeline/function_ref.hpp"

namespace waste::pipeline {

/// What a Predictor is asked for: the experts of a coming bank that each token of the step is likeliest to choose.
struct Guesses {
  std::size_t bank = 0;
  std::size_t width = 0;
  /// [token][rank], best first. Places left alone, and ids out of range, are ignored.
  std::span<std::uint32_t> ids;
  /// Optional, for each id: how far it stands above the router's cut, in standard errors of the guess. That tells sure
  /// guesses from doubtful ones far better than their ranks do.
  std::span<float> margins;
};

/// Fills in guesses from the current hidden state. May use the executor.
using Predictor = FunctionRef<void(const Guesses& guesses)>;

/// Polled often, by one compute thread. Must be quick and must not call the pipeline.
using CancelCheck = FunctionRef<bool()>;

/// Thrown when a CancelCheck returns true.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("cancelled") {}
};

/// One MoE layer of a step: output[t] = Σ weights[t][k] · expert ids[t][k] (input[t]), summed by ascending id.
/// The callables are optional, and borrowed: name them, since a lambda assigned in place dies with its statement.
struct Layer {
  std::size_t bank = 0;
  std::span<const std::uint32_t> ids;  ///< [token][top_k], distinct within a token
  std::span<const float> weights;      ///< [token][top_k]
  kernels::ConstRows input;            ///< a row per token
  kernels::Rows output;                ///< overwritten; may be the input
  kernels::Arithmetic arithmetic = kernels::Arithmetic::matvec;

  /// Runs on the calling thread after the reads are issued and `predictor` is asked, and before `input` is read or
  /// `output` written. May use the executor and a TrunkStream.
  FunctionRef<void()> meanwhile;
  Predictor predictor;
  CancelCheck cancelled;

  kernels::Activation activation;  ///< φ
  /// Added to the products of gate, up and down: a row for each expert of the bank, or no rows.
  std::array<kernels::ConstRows, 3> biases;
};

}  // namespace waste::pipeline
