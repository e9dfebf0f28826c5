#pragma once
// Ollama's API.

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "server/responder.hpp"
#include "server/service.hpp"

namespace waste::server {

void add_ollama_routes(Service& service);

Request parse_ollama_chat(const Field& body, const RequestPolicy& policy);
Request parse_ollama_generate(const Field& body, const RequestPolicy& policy);

/// /api/generate's `context`, by which a client hands a conversation back. Ollama's holds token ids, which no chat
/// template can go on from. Ours holds the roles and texts, three bytes to a number, written here as JSON.
std::string write_ollama_context(const std::vector<Message>& messages);
std::vector<Message> parse_ollama_context(const Field& context);

enum class OllamaRoute { chat, generate };

struct OllamaReplyForm {
  OllamaRoute route;
  std::string model;                        ///< as the request spelt it
  std::chrono::duration<double> loading{};  ///< from the request's arrival until it had its model
  std::chrono::steady_clock::time_point arrived = std::chrono::steady_clock::now();
};

/// `form` must outlive it, since a stream may begin before `loading` is known.
std::unique_ptr<Responder> make_ollama_responder(const OllamaReplyForm& form, const Request& request);
/// The whole answer to a request that only loads or unloads.
OrderedJson ollama_empty_reply(const OllamaReplyForm& form, std::string_view done_reason);
std::string ollama_error(const ApiError& error);
/// As RFC 3339 has it.
std::string ollama_time(std::chrono::system_clock::time_point time);

}  // namespace waste::server
