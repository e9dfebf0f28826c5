#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/core.hpp"
#include "engine/session/image_rows.hpp"
#include "engine/session/prompt_layout.hpp"

namespace waste::engine {

/// A session's content, and the state of as much of it as has been computed. The content is the truth: a state that
/// an error spoilt is dropped, and rebuilt when next needed. A stop pauses a prompt between two sublayers, so that each
/// try advances however short it is; it goes on if the content up to the end of that step stays the same.
class Sequence {
 public:
  explicit Sequence(std::shared_ptr<Core> core);

  Core& core() const { return *core_; }
  const Prompt& content() const { return content_; }
  bool is_full() const { return layout_.keys.size() >= core_->options().context; }

  /// As Session::prefill().
  std::size_t prefill(const Prompt& prompt, const PrefillOptions& options, const std::stop_token& stop);
  /// Adds a generated token without computing it. The sequence must not be full.
  void append(Token token);
  /// Computes whatever the logits after the content still need.
  std::span<const float> logits(const std::stop_token& stop);

  void save(const std::filesystem::path& file, std::string_view note) const;
  std::string load(const std::filesystem::path& file);

 private:
  std::span<const Key> computed_keys() const { return std::span(layout_.keys).first(computed_); }
  void adopt(Prompt prompt, PromptLayout layout);
  std::size_t catch_up(const PrefillOptions& options, const std::stop_token& stop);
  std::vector<std::size_t> snapshot_positions() const;
  bool is_worth_resuming(const PromptStep& step) const;
  std::shared_ptr<PromptStep> begin_prompt_step(std::size_t rows, std::span<const std::size_t> snapshot_at);
  /// In a turn. `images` may be null for a step that has begun.
  void run_prompt_step(const std::shared_ptr<PromptStep>& step, const ImageRows* images, const PrefillOptions& options,
                       std::size_t first_position, const std::stop_token& stop);
  void run_generation_step(const std::stop_token& stop);
  void drop_spoilt_state();
  std::vector<std::span<std::byte>> saved_parts(std::size_t positions, bool with_logits) const;

  std::shared_ptr<Core> core_;
  std::shared_ptr<void> admission_;
  Prompt content_;
  PromptLayout layout_;
  model::State state_;
  std::size_t computed_ = 0;            ///< positions that the state holds
  std::shared_ptr<PromptStep> paused_;  ///< the state also holds the positions before it, and its finished sublayers
  io::Memory logits_;
  bool has_logits_ = false;  ///< if so, all positions are computed
};

/// Throws unless the prompt's placeholders and images pair off.
PromptLayout lay_out_prompt(const Core& core, const Prompt& prompt);

}  // namespace waste::engine
