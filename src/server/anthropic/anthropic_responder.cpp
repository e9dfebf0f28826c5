#include <fmt/format.h>

#include <array>

#include "chat/json_source.hpp"
#include "server/responder.hpp"

namespace waste::server {
namespace {

std::string named_event(const JsonValue& data) {
  return fmt::format("event: {}\ndata: {}\n\n", data["type"].text(), data.dump());
}

/// input_tokens leaves out the cached ones.
JsonValue anthropic_usage(const Outcome& outcome) {
  return JsonValue::object({{"input_tokens", outcome.prompt_tokens - outcome.cached_tokens},
                            {"cache_creation_input_tokens", 0},
                            {"cache_read_input_tokens", outcome.cached_tokens},
                            {"output_tokens", outcome.completion_tokens}});
}

JsonValue& add_stop(JsonValue& object, const Outcome& outcome) {
  constexpr std::array reasons{"end_turn", "stop_sequence", "max_tokens", "tool_use"};
  return object.add("stop_reason", reasons[static_cast<std::size_t>(outcome.finish)])
      .add("stop_sequence", outcome.finish == Finish::stop_string ? outcome.stop_string : JsonValue());
}

/// The protocol allows nothing but an object.
JsonValue call_input(const chat::ToolCall& call) {
  auto input = chat::try_parse_json(call.arguments);
  return input && input->kind() == JsonValue::Kind::object ? std::move(*input) : JsonValue::object();
}

JsonValue thinking_block(std::string_view text) {
  return JsonValue::object({{"type", "thinking"}, {"thinking", text}, {"signature", ""}});
}

JsonValue text_block(std::string_view text) { return JsonValue::object({{"type", "text"}, {"text", text}}); }

JsonValue call_block(const chat::ToolCall& call, const JsonValue& input) {
  return JsonValue::object({{"type", "tool_use"}, {"id", call.id}, {"name", call.name}, {"input", input}});
}

class AnthropicResponder final : public Responder {
 public:
  explicit AnthropicResponder(std::string model) : model_(std::move(model)) {}

  void whole(const Update& reply, const Outcome& outcome, const Sink& write) override {
    auto blocks = JsonValue::array();
    if (!reply.reasoning.empty()) blocks.push(thinking_block(reply.reasoning));
    if (!reply.content.empty()) blocks.push(text_block(reply.content));
    for (const chat::ToolCall& call : reply.calls) blocks.push(call_block(call, call_input(call)));
    JsonValue body = message(blocks, outcome);
    write(add_stop(body, outcome).dump());
  }

  std::string begin_stream(std::size_t prompt_tokens) override {
    JsonValue empty = message(JsonValue::array(), {.prompt_tokens = prompt_tokens});
    empty.add("stop_reason", nullptr).add("stop_sequence", nullptr);
    return named_event(JsonValue::object({{"type", "message_start"}, {"message", empty}}));
  }

  std::string stream(const Update& update) override {
    std::string events;
    if (!update.reasoning.empty()) events += extend(thinking_block(""), "thinking_delta", "thinking", update.reasoning);
    if (!update.content.empty()) events += extend(text_block(""), "text_delta", "text", update.content);
    for (const chat::ToolCall& call : update.calls) {
      events +=
          extend(call_block(call, JsonValue::object()), "input_json_delta", "partial_json", call_input(call).dump());
      events += close_block();
    }
    return events;
  }

  std::string sign_of_life() override { return named_event(JsonValue::object({{"type", "ping"}})); }

  std::string end_stream(const Outcome& outcome) override {
    auto delta = JsonValue::object();
    return close_block() +
           named_event(JsonValue::object(
               {{"type", "message_delta"}, {"delta", add_stop(delta, outcome)}, {"usage", anthropic_usage(outcome)}})) +
           named_event(JsonValue::object({{"type", "message_stop"}}));
  }

  std::string fail_stream(const ApiError& error) override { return named_event(error.body(Protocol::anthropic)); }

 private:
  JsonValue message(const JsonValue& blocks, const Outcome& outcome) const {
    return JsonValue::object({{"id", random_id("msg_")},
                              {"type", "message"},
                              {"role", "assistant"},
                              {"model", model_},
                              {"content", blocks},
                              {"usage", anthropic_usage(outcome)}});
  }

  /// Adds text to the open block, first starting `block` unless one of its type is open.
  std::string extend(const JsonValue& block, std::string_view delta_type, std::string_view key, std::string_view text) {
    std::string events;
    if (open_type_ != block["type"].text()) {
      events += close_block();
      events += named_event(block_event("content_block_start").add("content_block", block));
      open_type_ = block["type"].text();
    }
    const auto delta = JsonValue::object({{"type", delta_type}, {key, text}});
    return events + named_event(block_event("content_block_delta").add("delta", delta));
  }

  std::string close_block() {
    if (open_type_.empty()) return {};
    std::string event = named_event(block_event("content_block_stop"));
    open_type_.clear();
    ++index_;
    return event;
  }

  JsonValue block_event(std::string_view type) const { return JsonValue::object({{"type", type}, {"index", index_}}); }

  std::string model_;
  std::string open_type_;
  std::size_t index_ = 0;
};

}  // namespace

std::unique_ptr<Responder> make_anthropic_responder(std::string model) {
  return std::make_unique<AnthropicResponder>(std::move(model));
}

}  // namespace waste::server
