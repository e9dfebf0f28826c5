#pragma once
// OpenAI's Responses protocol, in which a conversation is a flat list of items.

#include <memory>
#include <string>
#include <string_view>

#include "server/responder.hpp"
#include "server/responses/response_store.hpp"

namespace waste::server {

/// The responder adds its reply to `store`, which must outlive it, unless the request says not to.
Parsed parse_response_request(const Field& body, const RequestPolicy& policy, ResponseStore& store);

/// What a request asks of its reply's form.
struct ResponseForm {
  std::string model{};
  std::string settings = "{}";  ///< a JSON object of the request's members that the reply repeats
  ToolForms tools{};
  bool summarises = false;  ///< reasoning comes as the item's summary, which is all that some clients show
  bool seals = false;       ///< and as its `encrypted_content`, which is all that some send back
  bool has_logprobs = false;
  ResponseStore* store = nullptr;
  std::string input{};  ///< for the store
};

std::unique_ptr<Responder> make_responses_responder(ResponseForm form);

// An item's id is its kind, its response's digits and its index, so that a reference to it leads to its response.
inline constexpr std::string_view response_id_prefix = "resp_";
/// Starts an `encrypted_content` of ours, of which the rest is the reasoning in base64. It hides nothing.
inline constexpr std::string_view sealed_reasoning_prefix = "waste1:";

}  // namespace waste::server
