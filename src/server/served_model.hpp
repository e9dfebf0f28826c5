#pragma once

#include "server/generation.hpp"
#include "server/request.hpp"

namespace waste::server {

/// An engine with its chat format: what turns a request into a job. Thread-safe.
class ServedModel {
 public:
  /// Throws if the engine has no tokenizer.
  explicit ServedModel(Engine engine);

  const Engine& engine() const { return engine_; }
  /// Whether the model is told how hard to think.
  std::vector<std::string> efforts() const {
    return tokenizer_.has_chat_format() ? tokenizer_.chat_format().efforts : std::vector<std::string>();
  }

  /// Throws if the request cannot be rendered, or leaves no room for a reply.
  Job prepare(const Request& request) const;

  /// The `waste` member of a model's description, and of a reply.
  OrderedJson description() const;
  OrderedJson figures() const;

 private:
  Prompt encode(const Request& request) const;

  Engine engine_;
  std::size_t context_;
  Tokenizer tokenizer_;
};

}  // namespace waste::server
