#pragma once

#include <string>

#include "engine/tokenizer_parts.hpp"
#include "server/generation.hpp"
#include "server/request.hpp"

namespace waste::server {

/// An engine with its chat format: what turns a request into a job. Thread-safe.
class ServedModel {
 public:
  /// Throws if the engine has no tokenizer.
  explicit ServedModel(Engine engine);

  const Engine& engine() const { return engine_; }
  /// Null if the model has none.
  const chat::Format* format() const { return parts_.format.get(); }
  const std::string& why_no_format() const { return parts_.why_no_format; }

  /// Takes the request's text and images. Throws if they cannot be rendered, or leave no room for a reply.
  Job prepare(Request& request) const;

  /// The `waste` member of a model's description, and of a reply.
  JsonValue description() const;
  JsonValue figures() const;

 private:
  Prompt encode(Request& request) const;

  Engine engine_;
  std::size_t context_;
  const TokenizerParts& parts_;
};

}  // namespace waste::server
