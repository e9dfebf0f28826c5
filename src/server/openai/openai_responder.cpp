#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/responder.hpp"
#include "support/random_id.hpp"
#include "support/utf8.hpp"

namespace waste::server {
namespace {

std::string data_event(const std::string& json) { return "data: " + json + "\n\n"; }

const char* finish_reason(const Outcome& outcome) {
  return outcome.is_cut_short() ? "length" : outcome.reason == StopReason::tool_calls ? "tool_calls" : "stop";
}

OrderedJson openai_usage(const Usage& usage) {
  return {{"prompt_tokens", usage.prompt_tokens},
          {"completion_tokens", usage.reply_tokens},
          {"total_tokens", usage.prompt_tokens + usage.reply_tokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.reused_tokens}}}};
}

OrderedJson call_json(const ToolCall& call, std::string_view arguments) {
  return {{"id", call.id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", arguments}}}};
}

OrderedJson logprob_json(const SpeltLogprob& logprob) {
  const std::vector<unsigned char> bytes(logprob.bytes.begin(), logprob.bytes.end());
  return {{"token", logprob.bytes}, {"logprob", logprob.value}, {"bytes", bytes}};
}

OrderedJson chat_logprobs(const SpeltLogprobs& token) {
  OrderedJson entry = logprob_json(token.chosen);
  OrderedJson& best = entry["top_logprobs"] = OrderedJson::array();
  for (const SpeltLogprob& alternative : token.best) best.push_back(logprob_json(alternative));
  return entry;
}

OrderedJson alternatives_by_text(const SpeltLogprobs& token) {
  OrderedJson by_text = OrderedJson::object();
  for (const SpeltLogprob& alternative : token.best) by_text.emplace(repair_utf8(alternative.bytes), alternative.value);
  return by_text;
}

/// An object's text without its closing brace, for more members to follow.
std::string left_open(const OrderedJson& object) {
  std::string text = write_json(object);
  text.pop_back();
  return text;
}

/// Writes `before`, and then an array of `entry(token)`, one at a time.
template <class Entry>
void write_entries(std::string_view before, const Update& update, const Entry& entry, const Responder::Sink& write) {
  write(before);
  write("[");
  for (const SpeltLogprobs& token : update.logprobs) {
    if (&token != update.logprobs.data()) write(",");
    write(write_json(entry(token)));
  }
  write("]");
}

class OpenAiResponder final : public Responder {
 public:
  OpenAiResponder(const Request& request, std::string model)
      : is_chat_(request.endpoint == Endpoint::chat_completions),
        has_logprobs_(request.generate.logprobs.has_value()),
        streams_usage_(request.stream_usage),
        id_(random_id(is_chat_ ? "chatcmpl-" : "cmpl-")),
        model_(std::move(model)) {}

  void whole(const Update& reply, const Outcome& outcome, const Sink& write) override {
    OrderedJson body = envelope("chat.completion");
    body["usage"] = openai_usage(outcome.usage);
    body["waste"] = outcome.engine_figures;
    const char* finish = finish_reason(outcome);
    write_with_choice(body,
                      is_chat_ ? choice("message", message(reply), finish) : choice("text", reply.content, finish),
                      &reply, write);
  }

  std::string begin_stream(std::size_t) override {
    return is_chat_ ? chunk({{"role", "assistant"}, {"content", ""}}) : sign_of_life();
  }

  std::string stream(const Update& update) override {
    if (!is_chat_) return chunk(update.content, &update);
    OrderedJson delta = OrderedJson::object();
    if (!update.reasoning.empty()) delta["reasoning_content"] = update.reasoning;
    if (!update.content.empty()) delta["content"] = update.content;
    std::string events = delta.empty() && update.logprobs.empty() ? "" : chunk(delta, &update);
    for (const ToolCall& call : update.calls) {
      events += call_chunk(call_json(call, ""));
      events += call_chunk({{"function", {{"arguments", call.arguments}}}});
      ++calls_;
    }
    return events;
  }

  std::string sign_of_life() override { return ": working\n\n"; }

  std::string end_stream(const Outcome& outcome) override {
    OrderedJson last =
        choice(payload_key(), is_chat_ ? OrderedJson::object() : OrderedJson(""), finish_reason(outcome));
    last["logprobs"] = nullptr;
    OrderedJson ending = envelope(chunk_object);
    ending["choices"].push_back(std::move(last));
    std::string events;
    // Only a client that asked for usage expects a chunk without choices.
    if (streams_usage_) {
      events = data_event(write_json(ending));
      ending["choices"].clear();
      ending["usage"] = openai_usage(outcome.usage);
    }
    ending["waste"] = outcome.engine_figures;
    return events + data_event(write_json(ending)) + data_event("[DONE]");
  }

  std::string fail_stream(const ApiError& error) override { return data_event(error.body(Protocol::openai)); }

 private:
  static constexpr std::string_view chunk_object = "chat.completion.chunk";

  OrderedJson envelope(std::string_view chat_object) const {
    return {
        {"id", id_}, {"object", is_chat_ ? chat_object : "text_completion"}, {"created", created_}, {"model", model_}};
  }

  static OrderedJson choice(std::string_view key, OrderedJson payload, OrderedJson finish) {
    return {{"index", 0}, {key, std::move(payload)}, {"finish_reason", std::move(finish)}};
  }

  /// `body` with its one choice, and that with the logprobs of `update`, which may be null.
  void write_with_choice(const OrderedJson& body, const OrderedJson& only, const Update* update, const Sink& write) {
    write(left_open(body) + R"(,"choices":[)" + left_open(only) + R"(,"logprobs":)");
    has_logprobs_&& update != nullptr ? write_logprobs(*update, write) : write("null");
    write("}]}");
  }

  std::string chunk(OrderedJson payload, const Update* update = nullptr) {
    std::string event = "data: ";
    write_with_choice(envelope(chunk_object), choice(payload_key(), std::move(payload), nullptr), update,
                      [&](std::string_view piece) { event += piece; });
    return event + "\n\n";
  }

  std::string call_chunk(OrderedJson piece) {
    piece["index"] = calls_;
    return chunk({{"tool_calls", OrderedJson::array({std::move(piece)})}});
  }

  std::string_view payload_key() const { return is_chat_ ? "delta" : "text"; }

  static OrderedJson message(const Update& reply) {
    // Sent back in a history, a message with null and nothing else would be refused.
    const bool is_null = reply.content.empty() && (!reply.calls.empty() || !reply.reasoning.empty());
    OrderedJson body{{"role", "assistant"}, {"content", is_null ? OrderedJson() : OrderedJson(reply.content)}};
    if (!reply.reasoning.empty()) body["reasoning_content"] = reply.reasoning;
    for (const ToolCall& call : reply.calls) body["tool_calls"].push_back(call_json(call, call.arguments));
    return body;
  }

  void write_logprobs(const Update& update, const Sink& write) {
    if (is_chat_) {
      write_entries(R"({"content":)", update, chat_logprobs, write);
      return write("}");
    }
    const auto text = [](const SpeltLogprobs& token) { return token.chosen.bytes; };
    const auto value = [](const SpeltLogprobs& token) { return token.chosen.value; };
    const auto offset = [this](const SpeltLogprobs& token) {
      const auto length = std::ranges::count_if(token.chosen.bytes, [](char byte) { return (byte & 0xC0) != 0x80; });
      return std::exchange(characters_, characters_ + length);
    };
    write_entries(R"({"tokens":)", update, text, write);
    write_entries(R"(,"token_logprobs":)", update, value, write);
    write_entries(R"(,"top_logprobs":)", update, alternatives_by_text, write);
    write_entries(R"(,"text_offset":)", update, offset, write);
    write("}");
  }

  bool is_chat_;
  bool has_logprobs_;
  bool streams_usage_;
  std::string id_;
  std::string model_;
  std::time_t created_ = std::time(nullptr);
  std::size_t calls_ = 0;
  std::size_t characters_ = 0;
};

}  // namespace

std::unique_ptr<Responder> make_openai_responder(const Request& request, std::string model) {
  return std::make_unique<OpenAiResponder>(request, std::move(model));
}

}  // namespace waste::server
