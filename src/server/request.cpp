#include "server/request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <memory>

namespace waste::server {
namespace {

constexpr std::size_t largest_id = std::numeric_limits<Token>::max();

/// Bounded because each is compared with the reply at every token.
std::vector<std::string> parse_stop_strings(const Field& field) {
  constexpr std::size_t most_strings = 64;
  constexpr std::size_t longest_bytes = 1024;
  std::vector<std::string> strings;
  for (const Field& item : field.one_or_more()) {
    if (item.string_or_empty().empty()) continue;
    if (item.string().size() > longest_bytes) item.refuse(fmt::format("is longer than {} bytes", longest_bytes));
    if (strings.size() == most_strings) field.refuse(fmt::format("has more than {} strings", most_strings));
    strings.push_back(item.string());
  }
  return strings;
}

/// -100 bans a token, as does false.
float parse_bias(const Field& field) {
  constexpr float ban = -100;
  const float bias = field.json() == false ? ban : field.number(std::numeric_limits<float>::lowest(), 100).value_or(0);
  return bias <= ban ? -std::numeric_limits<float>::infinity() : bias;
}

/// An object keyed by id, or a list of [id, bias].
void parse_logit_bias(const Field& field, std::vector<LogitBias>& biases) {
  if (field.is(Field::Type::array)) {
    for (const Field& pair : field.items()) {
      const std::vector<Field> halves = pair.items();
      if (halves.size() != 2 || !halves[0]) pair.refuse("must be a token's id and its bias");
      biases.push_back({static_cast<Token>(halves[0].count(0, largest_id).value_or(0)), parse_bias(halves[1])});
    }
    return;
  }
  for (const auto& [key, bias] : field.members()) {
    Token token = -1;
    const char* end = std::to_address(key.end());
    if (std::from_chars(std::to_address(key.begin()), end, token).ptr != end || token < 0)
      field.refuse("must have token ids as keys");
    biases.push_back({token, parse_bias(bias)});
  }
}

void parse_sampling(const Field& body, GenerateOptions& options) {
  options.temperature = body["temperature"].number(0, 2).value_or(options.temperature);
  if (const auto top_p = body["top_p"].number(0, 1))
    options.top_p = std::max(*top_p, std::numeric_limits<float>::min());
  if (const Field top_k = body["top_k"]) {
    options.top_k = top_k.is_minus_one() ? 0 : std::min(top_k.count(0).value_or(0), largest_id);
  }
  options.min_p = body["min_p"].number(0, 1).value_or(options.min_p);
  options.presence_penalty = body["presence_penalty"].number(-2, 2).value_or(options.presence_penalty);
  options.frequency_penalty = body["frequency_penalty"].number(-2, 2).value_or(options.frequency_penalty);
  if (const auto penalty = body.first_of({"repetition_penalty", "repeat_penalty"}).number(0, 100)) {
    options.repetition_penalty = *penalty == 0 ? 1 : *penalty;
  }
  if (const Field window = body["repeat_last_n"]) {
    options.repetition_window = window.is_minus_one() ? 0 : window.count(0).value_or(0);
    if (window.json() == 0) options.repetition_penalty = 1;
  }
  if (const Field seed = body["seed"]) options.seed = seed.is_minus_one() ? std::nullopt : seed.integer_modulo_64();
  parse_logit_bias(body["logit_bias"], options.logit_bias);
}

}  // namespace

Request parse_generation(const Field& body, const RequestPolicy& policy, std::size_t fewest_tokens) {
  body.expect(Field::Type::object);
  Request request;
  GenerateOptions& options = request.generate = policy.defaults;
  parse_sampling(body, options);
  const Field limit =
      body.first_of({"max_completion_tokens", "max_output_tokens", "max_tokens", "max_new_tokens", "n_predict"});
  if (!limit.is_minus_one()) options.max_tokens = limit.count(fewest_tokens).value_or(options.max_tokens);
  options.stop_strings = parse_stop_strings(body.first_of({"stop_sequences", "stop"}));
  for (const Field& id : body["stop_token_ids"].items()) {
    if (const auto token = id.count(0, largest_id)) options.stop_tokens.push_back(static_cast<Token>(*token));
  }
  options.ignore_end_token = body["ignore_eos"].boolean().value_or(false);
  request.stream = body["stream"].boolean().value_or(false);
  request.stream_usage = body["stream_options"]["include_usage"].boolean().value_or(false);
  return request;
}

std::vector<Token> parse_token_ids(const Field& list) {
  std::vector<Token> tokens;
  tokens.reserve(list.expect(Field::Type::array).json().size());
  for (const OrderedJson& id : list.json()) {  // not as fields, whose paths would far outweigh the ids
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() > largest_id) {
      Field(id, fmt::format("{}[{}]", list.path(), tokens.size())).refuse("must be a token's id");
    }
    tokens.push_back(id.get<Token>());
  }
  return tokens;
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

void continue_last_reply(Conversation& conversation) {
  const Message& last = conversation.messages.back();
  if (last.role != "assistant" || !last.calls.empty()) return;
  for (const Part& part : last.parts) {
    if (part.image) throw ApiError(400, "a reply cannot begin with an image", part.image->name);
    conversation.reply_start += part.text;
  }
  conversation.thinking = false;
  conversation.messages.pop_back();
}

}  // namespace waste::server
