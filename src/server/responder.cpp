#include "server/responder.hpp"

#include <fmt/format.h>

#include <vector>

namespace waste::server {

std::string named_event(const OrderedJson& data) {
  return fmt::format("event: {}\ndata: {}\n\n", data["type"].get<std::string>(), write_json(data));
}

std::string left_open(const OrderedJson& object) {
  std::string text = write_json(object);
  text.pop_back();
  return text;
}

OrderedJson logprobs_json(const SpeltLogprobs& token) {
  const auto entry_of = [](const SpeltLogprob& logprob) -> OrderedJson {
    const std::vector<unsigned char> bytes(logprob.bytes.begin(), logprob.bytes.end());
    return {{"token", logprob.bytes}, {"logprob", logprob.value}, {"bytes", bytes}};
  };
  OrderedJson entry = entry_of(token.chosen);
  OrderedJson& best = entry["top_logprobs"] = OrderedJson::array();
  for (const SpeltLogprob& alternative : token.best) best.push_back(entry_of(alternative));
  return entry;
}

}  // namespace waste::server
