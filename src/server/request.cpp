#include "server/request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace waste::server {
namespace {

/// Bounded because each is compared with the reply at every token.
std::vector<std::string> parse_stop_strings(const Field& field) {
  constexpr std::size_t most_strings = 64;
  constexpr std::size_t longest_bytes = 1024;
  std::vector<std::string> strings;
  for (const Field& item : field.json().is_string() ? std::vector{field} : field.items()) {
    if (item.string().size() > longest_bytes) item.refuse(fmt::format("is longer than {} bytes", longest_bytes));
    if (strings.size() == most_strings) field.refuse(fmt::format("has more than {} strings", most_strings));
    strings.push_back(item.string());
  }
  return strings;
}

}  // namespace

Request parse_generation(Endpoint endpoint, const Field& body, const RequestPolicy& policy) {
  body.expect(Field::Type::object);
  body["n"].count(1, 1);
  Request request{.endpoint = endpoint};
  request.generate = {
      .max_tokens = body["max_completion_tokens"].or_else(body["max_tokens"]).count(1).value_or(policy.max_tokens),
      .temperature = body["temperature"].number(0, 2).value_or(0),
      .top_k = body["top_k"].count(0).value_or(0),
      .top_p = std::max(body["top_p"].number(0, 1).value_or(1), std::numeric_limits<float>::min()),
      .seed = body["seed"].integer_modulo_64(),
  };
  request.generate.stop_strings = parse_stop_strings(body[endpoint == Endpoint::messages ? "stop_sequences" : "stop"]);
  request.stream = body["stream"].boolean().value_or(false);
  request.stream_usage = body["stream_options"]["include_usage"].boolean().value_or(false);
  return request;
}

std::vector<Field> message_fields(const Field& body) {
  auto messages = body["messages"].expect(Field::Type::array).items();
  if (messages.empty()) body["messages"].refuse("must not be empty");
  return messages;
}

std::string known_role(const Field& message) {
  const std::string& role = message["role"].string();
  if (role == "developer") return "system";
  return role == "system" || role == "user" || role == "assistant" || role == "tool" ? role : "";
}

}  // namespace waste::server
