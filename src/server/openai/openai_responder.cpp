#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/openai/openai_tools.hpp"
#include "server/responder.hpp"
#include "support/random_id.hpp"
#include "support/utf8.hpp"

namespace waste::server {
namespace {

std::string data_event(std::string_view json) { return fmt::format("data: {}\n\n", json); }

OrderedJson openai_usage(const Outcome& outcome) {
  const Usage& usage = outcome.usage;
  return {{"prompt_tokens", usage.prompt_tokens},
          {"completion_tokens", usage.reply_tokens},
          {"total_tokens", usage.prompt_tokens + usage.reply_tokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.reused_tokens}}},
          {"completion_tokens_details", {{"reasoning_tokens", outcome.reasoning_tokens}}}};
}

OrderedJson alternatives_by_text(const SpeltLogprobs& token) {
  if (std::isnan(token.chosen.value)) return nullptr;
  OrderedJson by_text = OrderedJson::object();
  for (const SpeltLogprob& alternative : token.best) by_text.emplace(repair_utf8(alternative.bytes), alternative.value);
  return by_text;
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
      : is_chat_(request.prompts.empty()),
        has_logprobs_(request.generate.logprobs.has_value()),
        streams_usage_(request.stream_usage),
        uses_functions_(request.uses_functions),
        choices_(request.choices * std::max<std::size_t>(request.prompts.size(), 1)),
        forms_(request.tool_forms),
        id_(random_id(is_chat_ ? "chatcmpl-" : "cmpl-")),
        model_(std::move(model)) {}

  void whole(std::span<const Update> choices, const Outcome& outcome, const Sink& write) override {
    OrderedJson body = envelope("chat.completion");
    body["usage"] = openai_usage(outcome);
    body["waste"] = outcome.engine_figures;
    write(left_open(body) + R"(,"choices":[)");
    for (const Update& reply : choices) {
      if (choice_ > 0) write(",");
      const char* finish = finish_reason(reply.ending.value_or(outcome));
      write_choice(is_chat_ ? choice("message", message(reply), finish) : choice("text", reply.content, finish), &reply,
                   write);
      next_choice();
    }
    write("]}");
  }

  std::string begin_stream(std::size_t) override {
    return is_chat_ ? chunk({{"role", "assistant"}, {"content", ""}}) : ": working\n\n";
  }

  std::string stream(const Update& update) override {
    std::string events;
    if (!is_chat_) {
      if (!update.content.empty() || !update.logprobs.empty()) events = chunk(update.content, &update);
    } else {
      OrderedJson delta = OrderedJson::object();
      if (!update.reasoning.empty()) delta["reasoning_content"] = update.reasoning;
      if (!update.content.empty()) delta["content"] = update.content;
      if (!delta.empty() || !update.logprobs.empty()) events = chunk(delta, &update);
    }
    for (const CallPiece& piece : update.call_pieces) events += call_chunks(piece);
    // The last choice ends with the stream.
    if (update.ending && choice_ + 1 < choices_) {
      events += data_event(write_json(last_chunk(*update.ending)));
      next_choice();
      events += begin_stream(0);
    }
    return events;
  }

  std::string sign_of_life(PromptProgress progress) override {
    const std::string comment =
        progress.total > 0 ? fmt::format(": prompt {}/{}\n\n", progress.done, progress.total) : ": working\n\n";
    return comment + chunk(no_payload());
  }

  std::string end_stream(const Outcome& outcome) override {
    OrderedJson ending = last_chunk(outcome);
    std::string events;
    // Only a client that asked for usage expects a chunk without choices.
    if (streams_usage_) {
      events = data_event(write_json(ending));
      ending["choices"].clear();
      ending["usage"] = openai_usage(outcome);
    }
    ending["waste"] = outcome.engine_figures;
    return events + data_event(write_json(ending)) + data_event("[DONE]");
  }

  std::string fail_stream(const ApiError& error) override { return data_event(error.body(Protocol::openai)); }

 private:
  static constexpr std::string_view chunk_object = "chat.completion.chunk";

  const char* finish_reason(const Ending& ending) const {
    if (ending.reason == StopReason::tool_calls) return uses_functions_ ? "function_call" : "tool_calls";
    return ending.is_cut_short() ? "length" : "stop";
  }

  OrderedJson envelope(std::string_view chat_object) const {
    return {
        {"id", id_}, {"object", is_chat_ ? chat_object : "text_completion"}, {"created", created_}, {"model", model_}};
  }

  OrderedJson choice(std::string_view key, OrderedJson payload, OrderedJson finish) const {
    return {{"index", choice_}, {key, std::move(payload)}, {"finish_reason", std::move(finish)}};
  }

  void next_choice() {
    ++choice_;
    characters_ = 0;
  }

  /// With the logprobs of `update`, which may be null.
  void write_choice(const OrderedJson& entry, const Update* update, const Sink& write) {
    write(left_open(entry) + R"(,"logprobs":)");
    if (has_logprobs_ && update != nullptr) {
      write_logprobs(*update, write);
    } else {
      write("null");
    }
    write("}");
  }

  std::string chunk(OrderedJson payload, const Update* update = nullptr) {
    std::string json = left_open(envelope(chunk_object)) + R"(,"choices":[)";
    write_choice(choice(payload_key(), std::move(payload), nullptr), update,
                 [&](std::string_view piece) { json += piece; });
    return data_event(json + "]}");
  }

  OrderedJson last_chunk(const Ending& ending) const {
    OrderedJson last = choice(payload_key(), no_payload(), finish_reason(ending));
    last["logprobs"] = nullptr;
    OrderedJson body = envelope(chunk_object);
    body["choices"].push_back(std::move(last));
    return body;
  }

  std::string_view payload_key() const { return is_chat_ ? "delta" : "text"; }
  OrderedJson no_payload() const { return is_chat_ ? OrderedJson::object() : OrderedJson(""); }

  OrderedJson call_json(const ToolCall& call) const {
    if (form_of(forms_, call.name).is_custom) {
      return {{"id", call.id},
              {"type", "custom"},
              {"custom", {{"name", call.name}, {"input", custom_input(call.arguments)}}}};
    }
    return {{"id", call.id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
  }

  std::string call_chunks(const CallPiece& piece) {
    const auto call_chunk = [&](OrderedJson call) {
      if (uses_functions_) return chunk({{"function_call", call["function"]}});
      call["index"] = piece.index;
      return chunk({{"tool_calls", OrderedJson::array({std::move(call)})}});
    };
    std::string events;
    if (!piece.name.empty()) {
      events = call_chunk(call_json({piece.id, piece.name, {}}));
      custom_ = form_of(forms_, piece.name).is_custom ? std::optional(CustomInput()) : std::nullopt;
    }
    const std::string more = custom_ ? custom_->add(piece.arguments) : piece.arguments;
    if (more.empty()) return events;
    return events +
           (custom_ ? call_chunk({{"custom", {{"input", more}}}}) : call_chunk({{"function", {{"arguments", more}}}}));
  }

  OrderedJson message(const Update& reply) const {
    // Other servers refuse a history in which a message has null and nothing else.
    const bool is_null = reply.content.empty() && (!reply.calls.empty() || !reply.reasoning.empty());
    OrderedJson body{{"role", "assistant"}, {"content", is_null ? OrderedJson() : OrderedJson(reply.content)}};
    if (!reply.reasoning.empty()) body["reasoning_content"] = reply.reasoning;
    if (uses_functions_ && !reply.calls.empty()) {
      body["function_call"] = call_json(reply.calls[0])["function"];
    } else {
      for (const ToolCall& call : reply.calls) body["tool_calls"].push_back(call_json(call));
    }
    return body;
  }

  void write_logprobs(const Update& update, const Sink& write) {
    if (is_chat_) {
      write_entries(R"({"content":)", update, logprobs_json, write);
      return write("}");
    }
    const auto text = [](const SpeltLogprobs& token) { return token.chosen.bytes; };
    const auto value = [](const SpeltLogprobs& token) {
      return std::isnan(token.chosen.value) ? OrderedJson() : OrderedJson(token.chosen.value);
    };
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
  bool uses_functions_;
  std::size_t choices_;
  ToolForms forms_;
  std::string id_;
  std::string model_;
  std::time_t created_ = std::time(nullptr);

  std::size_t choice_ = 0;  ///< being written
  std::size_t characters_ = 0;
  std::optional<CustomInput> custom_;  ///< if the call being written is to a custom tool
};

}  // namespace

std::unique_ptr<Responder> make_openai_responder(const Request& request, std::string model) {
  return std::make_unique<OpenAiResponder>(request, std::move(model));
}

}  // namespace waste::server
