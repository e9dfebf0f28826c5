#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/api_error.hpp"
#include "server/reply.hpp"
#include "server/request.hpp"

namespace waste::server {

/// Writes one reply in a protocol: as a JSON body, or as the text of server-sent events.
class Responder {
 public:
  using Sink = std::function<void(std::string_view)>;

  virtual ~Responder() = default;

  /// In pieces, since logprobs take far more memory as text than in `reply`.
  virtual void whole(const Update& reply, const Outcome& outcome, const Sink& write) = 0;

  virtual std::string begin_stream(std::size_t prompt_tokens) = 0;
  virtual std::string stream(const Update& update) = 0;
  /// Shows that the server is at work, and changes nothing for the client.
  virtual std::string sign_of_life() = 0;
  virtual std::string end_stream(const Outcome& outcome) = 0;
  virtual std::string fail_stream(const ApiError& error) = 0;
};

/// For both of OpenAI's endpoints.
std::unique_ptr<Responder> make_openai_responder(const Request& request, std::string model);
std::unique_ptr<Responder> make_anthropic_responder(std::string model);

}  // namespace waste::server
