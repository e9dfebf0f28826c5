#include "engine/session/prompt_layout.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace waste::engine {

PromptLayout::PromptLayout(const Prompt& prompt, std::size_t vocab, const model::Tower* tower) {
  if (!std::ranges::is_sorted(prompt.boundaries))
    fail(ErrorCode::invalid_argument, "a prompt's boundaries must ascend");
  for (std::size_t index = 0; index < prompt.tokens.size(); ++index) {
    const Token token = prompt.tokens[index];
    if (token < 0 || static_cast<std::size_t>(token) >= vocab) {
      fail(ErrorCode::invalid_argument, "token id {} is outside this model's vocabulary of {}", token, vocab);
    }
    const bool is_placeholder = !prompt.images.empty() && token == tower->placeholder();
    if (is_placeholder && images.size() < prompt.images.size()) {
      const Image& image = prompt.images[images.size()];
      const std::size_t count = tower->positions(image);
      images.push_back({keys.size(), count});
      keys.insert(keys.end(), count, image_key(image.bytes, count));
    } else {
      spare_placeholders += is_placeholder ? 1 : 0;
      keys.push_back(token);
    }
    if (std::ranges::binary_search(prompt.boundaries, index + 1)) boundaries.push_back(keys.size());
  }
  if (images.size() < prompt.images.size()) {
    fail(ErrorCode::invalid_argument, "the prompt has {} images but {} placeholders", prompt.images.size(),
         images.size());
  }
}

}  // namespace waste::engine
