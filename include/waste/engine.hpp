#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "waste/conversation.hpp"
#include "waste/error.hpp"
#include "waste/export.h"
#include "waste/model.hpp"
#include "waste/reply.hpp"
#include "waste/stats.hpp"
#include "waste/tokenizer.hpp"

namespace waste {

/// An open model. Thread-safe; copies share it, and it closes when the last copy and the last session are gone.
class WASTE_API Engine {
 public:
  /// Loads the container in directory `model`. Throws Error, with ErrorCode::cancelled after a stop request.
  explicit Engine(const std::filesystem::path& model, const EngineOptions& options = {},
                  const std::stop_token& stop = {});

  const ModelInfo& info() const;
  const MemoryPlan& plan() const;
  Stats stats() const;

  bool has_tokenizer() const;
  /// Throws if the container has no vocabulary.
  const Tokenizer& tokenizer() const;

  /// The context positions that `prompt` takes, its images expanded.
  std::size_t positions(const Prompt& prompt) const;
  /// Throws what generating with these options would, so that a request can be refused before it waits for a session.
  void check(const GenerateOptions& options) const;

  /// Records the experts most worth caching, for later opens to preload. Returns the file written, which is in the
  /// user's cache directory if the container is read-only.
  std::filesystem::path save_usage() const;

 private:
  friend class Session;
  struct WASTE_LOCAL Impl;
  std::shared_ptr<Impl> impl_;
};

struct PrefillOptions {
  Progress on_progress;  ///< in positions, after each part of a layer. Other sessions go on meanwhile
  /// If set, every position is computed, and its logits are passed here in order. It runs inside a step, so using
  /// another session of the engine from it, or save_usage(), throws.
  std::function<void(std::size_t position, std::span<const float> logits)> on_logits;
};

/// One sequence and its state. A session is for one thread at a time. Sessions of one engine that work at the
/// same time share steps, which changes none of their results. A session stays usable after any error.
class WASTE_API Session {
 public:
  /// Throws ErrorCode::busy if EngineOptions::sessions are alive already.
  explicit Session(const Engine& engine);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Answers the conversation: renders it, computes what the session lacks of it, and generates the reply, which is
  /// passed to `on_event` as it comes and returned whole. A stop request ends it without an error. Throws
  /// ErrorCode::context_full, with the session unchanged, if the conversation leaves no room for a reply.
  Reply reply(const Conversation& conversation, const GenerateOptions& options = {},
              const std::function<void(const ReplyEvent&)>& on_event = {}, const std::stop_token& stop = {});
  /// The same for a prompt made earlier. One that no chat format rendered is continued, and all of its reply is text.
  Reply reply_to(const Prompt& prompt, const GenerateOptions& options = {},
                 const std::function<void(const ReplyEvent&)>& on_event = {}, const std::stop_token& stop = {});

  /// Makes `prompt` the session's whole content, computing only what its state and the engine's snapshots lack.
  /// Returns the positions that needed no computing. Throws ErrorCode::context_full, with the session unchanged, if
  /// the prompt does not fit, and ErrorCode::cancelled within a layer's time of a stop request.
  std::size_t prefill(const Prompt& prompt, const PrefillOptions& options = {}, const std::stop_token& stop = {});

  /// Extends the content, calling `on_piece` for each token, with any markup left in the text. A stop request ends the
  /// reply without an error, within a layer's time. If it cut a step short, a recurrent model's state is later computed
  /// again, from the last snapshot if there is one; a stop requested from `on_piece` costs nothing.
  Reply generate(const GenerateOptions& options = {}, const std::function<void(const Piece&)>& on_piece = {},
                 const std::stop_token& stop = {});

  /// The last prompt and all that was generated after it. To continue a conversation, append to a copy and prefill.
  const Prompt& content() const;
  /// The logits of the token after the content, valid until the next call. Throws if the session is empty.
  /// Computes whatever a stop or an error left undone.
  std::span<const float> logits(const std::stop_token& stop = {});

  /// Writes content and state atomically, with a `note` of the caller's own.
  void save(const std::filesystem::path& file, std::string_view note = {}) const;
  /// Returns the note. A damaged file, or another model's, is refused with the session unchanged.
  std::string load(const std::filesystem::path& file);

 private:
  struct WASTE_LOCAL Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waste
