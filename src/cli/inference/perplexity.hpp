#pragma once

#include <cstddef>
#include <stop_token>
#include <string_view>

#include "waste/engine.hpp"

namespace waste::cli {

struct TextScore {
  double loss = 0;  ///< summed, in nats
  std::size_t tokens = 0;
};

/// Scores consecutive windows of the context's length, each from its second token, which is the text's first where
/// the model has a beginning token. The text is encoded as it is needed,
/// and `progress` counts its bytes.
TextScore score_text(const Engine& engine, std::string_view text, const Progress& progress,
                     const std::stop_token& stop);

}  // namespace waste::cli
