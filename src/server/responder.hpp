#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "server/api_error.hpp"
#include "server/reply.hpp"
#include "server/request.hpp"

namespace waste::server {

/// Writes one reply in a protocol: as a JSON body, or as the text of a stream.
class Responder {
 public:
  using Sink = std::function<void(std::string_view)>;

  virtual ~Responder() = default;

  /// In pieces, since logprobs take far more memory as text than in `choices`.
  virtual void whole(std::span<const Update> choices, const Outcome& outcome, const Sink& write) = 0;

  virtual std::string_view stream_type() const { return "text/event-stream; charset=utf-8"; }
  virtual std::string begin_stream(std::size_t prompt_tokens) = 0;
  /// The choices come one after another.
  virtual std::string stream(const Update& update) = 0;
  /// For each second of silence. It changes nothing in the reply, but must be an event that client libraries pass on:
  /// they drop comments and pings before their callers' idle timers see them.
  virtual std::string sign_of_life(PromptProgress progress) = 0;
  virtual std::string end_stream(const Outcome& outcome) = 0;
  virtual std::string fail_stream(const ApiError& error) = 0;
};

struct Parsed {
  Request request;
  std::unique_ptr<Responder> responder;
};

/// How a route that generates reads its requests and answers them. Neither result may refer to the body.
using Dialect = std::function<Parsed(const Field& body, const RequestPolicy& policy)>;

/// For chat completions, and for completions if the request has prompts.
std::unique_ptr<Responder> make_openai_responder(const Request& request, std::string model);
std::unique_ptr<Responder> make_anthropic_responder(const Request& request, const RequestPolicy& policy);

/// A server-sent event named by its member `type`.
std::string named_event(const OrderedJson& data);
/// An object's text without its closing brace, for more members to follow.
std::string left_open(const OrderedJson& object);
/// An entry of OpenAI's logprobs, with its alternatives.
OrderedJson logprobs_json(const SpeltLogprobs& token);

}  // namespace waste::server
