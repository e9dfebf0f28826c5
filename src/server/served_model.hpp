#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "server/job.hpp"
#include "server/request.hpp"
#include "server/session_pool.hpp"

namespace waste::server {

/// What clients are told of a model.
struct ModelEntry {
  std::string id;
  std::size_t context = 0;  ///< 0 if it is not known before the model is loaded
  ModelInfo info{};
  std::uint64_t bytes = 0;  ///< on disk
  std::chrono::system_clock::time_point modified{};
};

/// What may differ between the models of one server.
struct ModelSettings {
  std::string id;
  std::chrono::system_clock::time_point modified{};
  std::size_t sessions = 1;
  PipelineOptions pipeline{};  ///< as the engine was opened
  GenerateOptions defaults{};  ///< for what a request does not set
  bool thinking = true;        ///< likewise
  bool vision = false;
};

/// An engine with its sessions and chat format: what turns a request into a job. Thread-safe.
class ServedModel {
 public:
  /// Throws if the engine has no tokenizer, or cannot honour the defaults.
  ServedModel(Engine engine, ModelSettings settings);

  const std::string& id() const { return settings_.id; }
  const ModelSettings& settings() const { return settings_; }
  ModelEntry entry() const;
  std::chrono::steady_clock::time_point opened() const { return opened_; }
  const Engine& engine() const { return engine_; }
  SessionPool& sessions() { return sessions_; }
  /// With nothing in it if the model has none.
  ChatFormat chat_format() const { return tokenizer_.has_chat_format() ? tokenizer_.chat_format() : ChatFormat(); }

  /// Throws if the request cannot be rendered or honoured, or leaves no room for a reply.
  Job prepare(const Request& request) const;
  /// The positions that a conversation takes, which may be more than fit.
  std::size_t count(const Conversation& conversation) const;
  /// Text in which control tokens may be spelt. Throws if it is far longer than the context.
  std::vector<Token> encode(std::string_view text, bool adds_start) const;

 private:
  Prompt render(const Conversation& conversation, std::size_t most_tokens) const;
  JobPrompt prepare_raw(const RawPrompt& raw, bool echoes) const;

  Engine engine_;
  ModelSettings settings_;
  std::chrono::steady_clock::time_point opened_ = std::chrono::steady_clock::now();
  std::size_t context_;
  Tokenizer tokenizer_;
  SessionPool sessions_;
};

}  // namespace waste::server
