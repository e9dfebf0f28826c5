#include <algorithm>
#include <ctime>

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

/// Each entry is written out at once: as a tree, a long reply's entries would take ten times their text.
JsonValue chat_logprobs(const std::vector<TokenLogprobs>& tokens) {
  auto content = JsonValue::array();
  for (const TokenLogprobs& token : tokens) {
    auto best = JsonValue::array();
    for (const Logprob& alternative : token.best) best.push(logprob_json(alternative));
    content.push(logprob_json(token.chosen).add("top_logprobs", std::move(best)).frozen());
  }
  return std::move(JsonValue::object().add("content", std::move(content)));
}

class OpenAiResponder final : public Responder {
 public:
  OpenAiResponder(const Request& request, std::string model)
      : is_chat_(request.endpoint == Endpoint::chat_completions),
        has_logprobs_(request.logprobs.has_value()),
        streams_usage_(request.stream_usage),
        id_(random_id(is_chat_ ? "chatcmpl-" : "cmpl-")),
        model_(std::move(model)) {}

  std::string whole(const Update& reply, const Outcome& outcome) override {
    JsonValue only = is_chat_ ? choice("message", message(reply), logprobs(reply), finish_reason(outcome.finish))
                              : choice("text", reply.content, logprobs(reply), finish_reason(outcome.finish));
    return envelope("chat.completion", JsonValue::array_of(std::move(only)))
        .add("usage", openai_usage(outcome))
        .add("waste", outcome.engine_figures)
        .dump();
  }

  std::string begin_stream(std::size_t) override {
    return is_chat_ ? chunk(JsonValue::object({{"role", "assistant"}, {"content", ""}})) : sign_of_life();
  }

  std::string stream(const Update& update) override {
    if (!is_chat_) return chunk(update.content, logprobs(update));
    auto delta = JsonValue::object();
    if (!update.reasoning.empty()) delta.add("reasoning_content", update.reasoning);
    if (!update.content.empty()) delta.add("content", update.content);
    std::string events = delta.items().empty() && update.logprobs.empty() ? "" : chunk(delta, logprobs(update));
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
    const auto last = choice(payload_key(), is_chat_ ? JsonValue::object() : "", {}, finish_reason(outcome.finish));
    JsonValue ending = envelope(chunk_object, JsonValue::array_of(last));
    std::string events;
    // Only a client that asked for usage expects a chunk without choices.
    if (streams_usage_) {
      events = data_event(ending);
      ending = envelope(chunk_object, JsonValue::array()).add("usage", openai_usage(outcome));
    }
    return events + data_event(ending.add("waste", outcome.engine_figures)) + "data: [DONE]\n\n";
  }

  std::string fail_stream(const ApiError& error) override { return data_event(error.body(Protocol::openai)); }

 private:
  static constexpr std::string_view chunk_object = "chat.completion.chunk";

  JsonValue envelope(std::string_view chat_object, JsonValue choices) const {
    auto body = JsonValue::object({{"id", id_},
                                   {"object", is_chat_ ? chat_object : "text_completion"},
                                   {"created", created_},
                                   {"model", model_}});
    return std::move(body.add("choices", std::move(choices)));
  }

  static JsonValue choice(std::string_view key, JsonValue payload, JsonValue logprobs, JsonValue finish) {
    auto body = JsonValue::object({{"index", 0}});
    return std::move(
        body.add(key, std::move(payload)).add("logprobs", std::move(logprobs)).add("finish_reason", std::move(finish)));
  }

  std::string chunk(JsonValue payload, JsonValue logprobs = {}) const {
    return data_event(envelope(
        chunk_object, JsonValue::array_of(choice(payload_key(), std::move(payload), std::move(logprobs), {}))));
  }

  std::string_view payload_key() const { return is_chat_ ? "delta" : "text"; }

  static JsonValue message(const Update& reply) {
    auto body =
        JsonValue::object({{"role", "assistant"}, {"content", reply.content.empty() ? JsonValue() : reply.content}});
    if (!reply.reasoning.empty()) body.add("reasoning_content", reply.reasoning);
    auto calls = JsonValue::array();
    for (const chat::ToolCall& call : reply.calls) calls.push(call_json(call, call.arguments));
    if (!reply.calls.empty()) body.add("tool_calls", calls);
    return body;
  }

  JsonValue logprobs(const Update& update) {
    if (!has_logprobs_) return {};
    return is_chat_ ? chat_logprobs(update.logprobs) : completion_logprobs(update.logprobs);
  }

  JsonValue completion_logprobs(const std::vector<TokenLogprobs>& tokens) {
    std::vector<JsonValue> texts, values, alternatives, offsets;
    for (const auto& [chosen, best] : tokens) {
      texts.emplace_back(chosen.bytes);
      values.emplace_back(chosen.value);
      offsets.emplace_back(characters_);
      characters_ += std::ranges::count_if(chosen.bytes, [](char byte) { return (byte & 0xC0) != 0x80; });
      auto by_text = JsonValue::object();
      for (const Logprob& alternative : best) {
        const std::string text = repair_utf8(alternative.bytes);
        if (by_text[text].is_null()) by_text.add(text, alternative.value);
      }
      alternatives.push_back(by_text.frozen());
    }
    return JsonValue::object({{"tokens", JsonValue::array(std::move(texts))},
                              {"token_logprobs", JsonValue::array(std::move(values))},
                              {"top_logprobs", JsonValue::array(std::move(alternatives))},
                              {"text_offset", JsonValue::array(std::move(offsets))}});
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
