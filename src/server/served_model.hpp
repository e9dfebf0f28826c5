#pragma once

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
};

/// An engine with its sessions and chat format: what turns a request into a job. Thread-safe.
class ServedModel {
 public:
  /// Throws if the engine has no tokenizer.
  ServedModel(Engine engine, std::string id, std::size_t sessions);

  const std::string& id() const { return id_; }
  ModelEntry entry() const { return {id_, context_, engine_.info()}; }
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
  std::string id_;
  std::size_t context_;
  Tokenizer tokenizer_;
  SessionPool sessions_;
};

}  // namespace waste::server
