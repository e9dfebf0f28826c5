#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "chat/format.hpp"
#include "tools/server/generation.hpp"
#include "tools/server/request.hpp"

namespace waste::server {

/// An engine with its chat format: what turns a request into a job. Thread-safe.
class ServedModel {
 public:
  /// `container` is the one that `engine` opened, with a context of `context` positions.
  ServedModel(Engine engine, const std::filesystem::path& container, std::size_t context);

  const Engine& engine() const { return engine_; }
  /// Null if the model has none.
  const chat::Format* format() const { return format_.get(); }
  const std::string& why_no_format() const { return why_no_format_; }

  /// Takes the request's text and images. Throws if they cannot be rendered, or leave no room for a reply.
  Job prepare(Request& request) const;

  /// The `waste` member of a model's description, and of a reply.
  JsonValue description() const;
  JsonValue figures() const;

 private:
  Prompt encode(Request& request) const;

  Engine engine_;
  std::size_t context_;
  text::Vocabulary vocabulary_;
  std::unique_ptr<const chat::Format> format_;
  std::string why_no_format_;
};

}  // namespace waste::server
