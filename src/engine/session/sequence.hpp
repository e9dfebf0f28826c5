#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/core.hpp"
#include "engine/draft/speculation.hpp"
#include "engine/session/prefill.hpp"
#include "engine/session/prompt_layout.hpp"

namespace waste::engine {

/// A session's content, and the state of as much of it as has been computed. The content is the truth: a state that
/// an error spoilt is dropped, and rebuilt when next needed.
class Sequence {
 public:
  explicit Sequence(std::shared_ptr<Core> core);
  ~Sequence() { memory_.close(); }

  /// Keeps other sessions from taking the state between the calls below, as they may from an idle one.
  SessionMemory::Hold hold() const { return memory_.hold(); }

  Core& core() const { return *core_; }
  const Prompt& content() const { return content_; }
  /// The end of the content, after the prompt or the saved content that it began as.
  std::span<const Token> generated() const { return std::span(content_.tokens).subspan(prompt_tokens_); }
  bool is_full() const { return layout_.keys.size() >= core_->options().context; }

  /// As Session::prefill().
  std::size_t prefill(const Prompt& prompt, const PrefillOptions& options, const std::stop_token& stop);
  /// Adds a generated token without computing it. The sequence must not be full.
  void append(Token token);
  /// Computes whatever the logits after the content still need.
  /// If that takes a step, as many of the `guesses` at the next tokens as fit go with it, and each that is then
  /// appended needs no step of its own. They change no result, and nothing that another function can see.
  std::span<const float> logits(const std::stop_token& stop, std::span<const Token> guesses = {});
  Speculation& speculation() { return speculation_; }

  void save(const std::filesystem::path& file, std::string_view note);
  std::string load(const std::filesystem::path& file);

 private:
  std::span<const Key> computed_keys() const { return std::span(layout_.keys).first(computed_); }
  void adopt(Prompt prompt, PromptLayout layout);
  std::size_t catch_up(const PrefillOptions& options, const std::stop_token& stop);
  std::span<float> logits_row(std::size_t row) const;
  /// Goes on to the last step's next row, if that guessed the last token.
  bool take_guessed_row();
  void run_generation_step(std::span<const Token> guesses, const std::stop_token& stop);
  /// Keeps the rows taken and forgets the others.
  void commit_rows();
  /// And brings the recurrent state up to them, for any use but a generation step.
  void settle();
  void drop_spoilt_state();
  void forget_state();
  std::vector<std::span<std::byte>> saved_parts(std::size_t positions, bool with_logits) const;

  std::shared_ptr<Core> core_;
  std::shared_ptr<void> admission_;
  Prompt content_;
  std::size_t prompt_tokens_ = 0;
  PromptLayout layout_;
  model::State state_;
  mutable SessionMemory memory_;
  Prefill prefill_;
  std::size_t computed_ = 0;  ///< positions that the state holds
  io::Memory logits_;         ///< a row for each of a step's
  bool has_logits_ = false;   ///< if so, all positions are computed

  std::array<Token, 1 + model::most_tentative_rows> step_tokens_{};  ///< of the last generation step
  std::size_t step_rows_ = 0;                                        ///< those of them that it computed
  std::size_t row_ = 0;                                              ///< the one that is the last computed position
  Speculation speculation_;
};

/// Throws unless the prompt's placeholders and images pair off.
PromptLayout lay_out_prompt(const Core& core, const Prompt& prompt);

}  // namespace waste::engine
