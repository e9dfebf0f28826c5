#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

#include "waste/engine.hpp"

namespace waste::cli {

struct TextScore {
  double loss = 0;  ///< summed, in nats
  std::size_t tokens = 0;

  // With a reference:
  double reference_loss = 0;
  std::vector<float> divergences;  ///< KL(reference ‖ model) at each token, in nats
  std::size_t agreements = 0;      ///< tokens before which both have the same favourite
};

/// Scores consecutive windows of the context's length, each from its second token, which is the text's first where
/// the model has a beginning token.
class Scorer {
 public:
  /// What a scorer with a reference holds.
  static std::uint64_t reference_bytes(std::size_t context, std::size_t vocab) {
    return context * vocab * sizeof(float);
  }

  /// `reference` may be null. Otherwise it has the engine's vocabulary and at least its context.
  Scorer(const Engine& engine, const Engine* reference, Progress progress, std::stop_token stop);

  /// The text is encoded as it is needed, and progress counts its bytes.
  TextScore score(std::string_view text);
  /// With the beginning token, if the model has one. Progress counts tokens.
  TextScore score(std::span<const Token> tokens);

 private:
  /// `progress` is told the share of the window that is done.
  void add_window(std::span<const Token> window, TextScore& score, const std::function<void(double)>& progress);

  const Engine& engine_;
  const Engine* reference_;
  Progress progress_;
  std::stop_token stop_;
  std::vector<Token> start_;
  Session session_;
  std::optional<Session> reference_session_;
  std::vector<float> reference_logits_;  ///< of one window
};

}  // namespace waste::cli
