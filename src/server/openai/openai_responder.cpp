#include <algorithm>
#include <ctime>
#include <utility>

#include "server/responder.hpp"
#include "support/utf8.hpp"

namespace waste::server {
namespace {

std::string data_event(const JsonValue& data) { return "data: " + data.dump() + "\n\n"; }

JsonValue finish_reason(Finish finish) {
  return finish == Finish::length ? "length" : finish == Finish::tool_calls ? "tool_calls" : "stop";
}

JsonValue openai_usage(const Outcome& outcome) {
  return JsonValue::object({{"prompt_tokens", outcome.prompt_tokens},
                            {"completion_tokens", outcome.completion_tokens},
                            {"total_tokens", outcome.prompt_tokens + outcome.completion_tokens},
                            {"prompt_tokens_details", JsonValue::object({{"cached_tokens", outcome.cached_tokens}})}});
}

JsonValue call_json(const chat::ToolCall& call, std::string_view arguments) {
  return JsonValue::object({{"id", call.id},
                            {"type", "function"},
                            {"function", JsonValue::object({{"name", call.name}, {"arguments", arguments}})}});
}

JsonValue logprob_json(const Logprob& logprob) {
  auto bytes = JsonValue::array();
  for (const char byte : logprob.bytes) bytes.push(byte & 0xFF);
  return JsonValue::object({{"token", logprob.bytes}, {"logprob", logprob.value}, {"bytes", bytes}});
}

JsonValue chat_logprobs(const TokenLogprobs& token) {
  auto best = JsonValue::array();
  for (const Logprob& alternative : token.best) best.push(logprob_json(alternative));
  return std::move(logprob_json(token.chosen).add("top_logprobs", std::move(best)));
}

JsonValue alternatives_by_text(const TokenLogprobs& token) {
  auto by_text = JsonValue::object();
  for (const Logprob& alternative : token.best) {
    const std::string text = repair_utf8(alternative.bytes);
    if (by_text[text].is_null()) by_text.add(text, alternative.value);
  }
  return by_text;
}

/// An object's text without its closing brace, for more members to follow.
std::string left_open(const JsonValue& object) {
  std::string text = object.dump();
  text.pop_back();
  return text;
}

/// Writes `before`, and then an array of `entry(token)`, one at a time.
template <class Entry>
void write_entries(std::string_view before, const Update& update, const Entry& entry, const Responder::Sink& write) {
  write(before);
  write("[");
  for (const TokenLogprobs& token : update.logprobs) {
    if (&token != update.logprobs.data()) write(",");
    write(JsonValue(entry(token)).dump());
  }
  write("]");
}

class OpenAiResponder final : public Responder {
 public:
  OpenAiResponder(const Request& request, std::string model)
      : is_chat_(request.endpoint == Endpoint::chat_completions),
        has_logprobs_(request.logprobs.has_value()),
        streams_usage_(request.stream_usage),
        id_(random_id(is_chat_ ? "chatcmpl-" : "cmpl-")),
        model_(std::move(model)) {}

  void whole(const Update& reply, const Outcome& outcome, const Sink& write) override {
    JsonValue body = envelope("chat.completion");
    body.add("usage", openai_usage(outcome)).add("waste", outcome.engine_figures);
    const JsonValue finish = finish_reason(outcome.finish);
    write_with_choice(body,
                      is_chat_ ? choice("message", message(reply), finish) : choice("text", reply.content, finish),
                      &reply, write);
  }

  std::string begin_stream(std::size_t) override {
    return is_chat_ ? chunk(JsonValue::object({{"role", "assistant"}, {"content", ""}})) : sign_of_life();
  }

  std::string stream(const Update& update) override {
    if (!is_chat_) return chunk(update.content, &update);
    auto delta = JsonValue::object();
    if (!update.reasoning.empty()) delta.add("reasoning_content", update.reasoning);
    if (!update.content.empty()) delta.add("content", update.content);
    std::string events = delta.items().empty() && update.logprobs.empty() ? "" : chunk(delta, &update);
    for (const chat::ToolCall& call : update.calls) {
      const auto arguments = JsonValue::object({{"function", JsonValue::object({{"arguments", call.arguments}})}});
      for (JsonValue piece : {call_json(call, ""), arguments}) {
        events += chunk(JsonValue::object({{"tool_calls", JsonValue::array_of(piece.add("index", calls_))}}));
      }
      ++calls_;
    }
    return events;
  }

  std::string sign_of_life() override { return ": working\n\n"; }

  std::string end_stream(const Outcome& outcome) override {
    const auto last = choice(payload_key(), is_chat_ ? JsonValue::object() : "", finish_reason(outcome.finish));
    JsonValue ending = envelope(chunk_object).add("choices", JsonValue::array_of(JsonValue(last).add("logprobs", {})));
    std::string events;
    // Only a client that asked for usage expects a chunk without choices.
    if (streams_usage_) {
      events = data_event(ending);
      ending = envelope(chunk_object).add("choices", JsonValue::array()).add("usage", openai_usage(outcome));
    }
    return events + data_event(ending.add("waste", outcome.engine_figures)) + "data: [DONE]\n\n";
  }

  std::string fail_stream(const ApiError& error) override { return data_event(error.body(Protocol::openai)); }

 private:
  static constexpr std::string_view chunk_object = "chat.completion.chunk";

  JsonValue envelope(std::string_view chat_object) const {
    return JsonValue::object({{"id", id_},
                              {"object", is_chat_ ? chat_object : "text_completion"},
                              {"created", created_},
                              {"model", model_}});
  }

  static JsonValue choice(std::string_view key, JsonValue payload, JsonValue finish) {
    auto body = JsonValue::object({{"index", 0}});
    return std::move(body.add(key, std::move(payload)).add("finish_reason", std::move(finish)));
  }

  /// `body` with its one choice, and that with the logprobs of `update`, which may be null.
  void write_with_choice(const JsonValue& body, const JsonValue& only, const Update* update, const Sink& write) {
    write(left_open(body) + R"(,"choices":[)" + left_open(only) + R"(,"logprobs":)");
    has_logprobs_&& update != nullptr ? write_logprobs(*update, write) : write("null");
    write("}]}");
  }

  std::string chunk(JsonValue payload, const Update* update = nullptr) {
    std::string event = "data: ";
    write_with_choice(envelope(chunk_object), choice(payload_key(), std::move(payload), {}), update,
                      [&](std::string_view piece) { event += piece; });
    return event + "\n\n";
  }

  std::string_view payload_key() const { return is_chat_ ? "delta" : "text"; }

  static JsonValue message(const Update& reply) {
    // Sent back in a history, a message with null and nothing else would be refused.
    const bool is_null = reply.content.empty() && (!reply.calls.empty() || !reply.reasoning.empty());
    auto body = JsonValue::object({{"role", "assistant"}, {"content", is_null ? JsonValue() : reply.content}});
    if (!reply.reasoning.empty()) body.add("reasoning_content", reply.reasoning);
    auto calls = JsonValue::array();
    for (const chat::ToolCall& call : reply.calls) calls.push(call_json(call, call.arguments));
    if (!reply.calls.empty()) body.add("tool_calls", calls);
    return body;
  }

  void write_logprobs(const Update& update, const Sink& write) {
    if (is_chat_) {
      write_entries(R"({"content":)", update, chat_logprobs, write);
      return write("}");
    }
    const auto text = [](const TokenLogprobs& token) { return token.chosen.bytes; };
    const auto value = [](const TokenLogprobs& token) { return token.chosen.value; };
    const auto offset = [this](const TokenLogprobs& token) {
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
