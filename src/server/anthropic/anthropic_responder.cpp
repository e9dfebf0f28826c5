#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/responder.hpp"
#include "support/json_items.hpp"
#include "support/random_id.hpp"

namespace waste::server {
namespace {

std::string named_event(const OrderedJson& data) {
  return fmt::format("event: {}\ndata: {}\n\n", data["type"].get<std::string>(), write_json(data));
}

/// input_tokens leaves out the cached ones.
OrderedJson anthropic_usage(const Usage& usage) {
  return {{"input_tokens", usage.prompt_tokens - usage.reused_tokens},
          {"cache_creation_input_tokens", 0},
          {"cache_read_input_tokens", usage.reused_tokens},
          {"output_tokens", usage.reply_tokens}};
}

OrderedJson stop_fields(const Outcome& outcome) {
  const bool at_string = outcome.reason == StopReason::stop_string;
  const char* reason = outcome.is_cut_short()                     ? "max_tokens"
                       : outcome.reason == StopReason::tool_calls ? "tool_use"
                       : at_string                                ? "stop_sequence"
                                                                  : "end_turn";
  return {{"stop_reason", reason}, {"stop_sequence", at_string ? OrderedJson(outcome.stop_string) : OrderedJson()}};
}

/// The protocol allows nothing but an object.
OrderedJson call_input(const ToolCall& call) {
  auto input = try_parse_json(call.arguments);
  return input && input->is_object() ? std::move(*input) : OrderedJson::object();
}

OrderedJson thinking_block(std::string_view text) {
  return {{"type", "thinking"}, {"thinking", text}, {"signature", ""}};
}

OrderedJson text_block(std::string_view text) { return {{"type", "text"}, {"text", text}}; }

OrderedJson call_block(const ToolCall& call, const OrderedJson& input) {
  return {{"type", "tool_use"}, {"id", call.id}, {"name", call.name}, {"input", input}};
}

class AnthropicResponder final : public Responder {
 public:
  explicit AnthropicResponder(std::string model) : model_(std::move(model)) {}

  void whole(const Update& reply, const Outcome& outcome, const Sink& write) override {
    OrderedJson body = message(outcome.usage);
    body.update(stop_fields(outcome));
    OrderedJson& blocks = body["content"];
    if (!reply.reasoning.empty()) blocks.push_back(thinking_block(reply.reasoning));
    if (!reply.content.empty()) blocks.push_back(text_block(reply.content));
    for (const ToolCall& call : reply.calls) blocks.push_back(call_block(call, call_input(call)));
    write(write_json(body));
  }

  std::string begin_stream(std::size_t prompt_tokens) override {
    return named_event({{"type", "message_start"}, {"message", message({.prompt_tokens = prompt_tokens})}});
  }

  std::string stream(const Update& update) override {
    std::string events;
    if (!update.reasoning.empty()) events += extend(thinking_block(""), "thinking_delta", "thinking", update.reasoning);
    if (!update.content.empty()) events += extend(text_block(""), "text_delta", "text", update.content);
    for (const ToolCall& call : update.calls) {
      events += extend(call_block(call, OrderedJson::object()), "input_json_delta", "partial_json",
                       write_json(call_input(call)));
      events += close_block();
    }
    return events;
  }

  std::string sign_of_life() override { return named_event({{"type", "ping"}}); }

  std::string end_stream(const Outcome& outcome) override {
    return close_block() +
           named_event({{"type", "message_delta"},
                        {"delta", stop_fields(outcome)},
                        {"usage", anthropic_usage(outcome.usage)}}) +
           named_event({{"type", "message_stop"}});
  }

  std::string fail_stream(const ApiError& error) override {
    return fmt::format("event: error\ndata: {}\n\n", error.body(Protocol::anthropic));
  }

 private:
  /// With no content yet.
  OrderedJson message(const Usage& usage) const {
    return {{"id", random_id("msg_")},
            {"type", "message"},
            {"role", "assistant"},
            {"model", model_},
            {"content", OrderedJson::array()},
            {"usage", anthropic_usage(usage)},
            {"stop_reason", nullptr},
            {"stop_sequence", nullptr}};
  }

  /// Adds text to the open block, first starting `block` unless one of its type is open.
  std::string extend(const OrderedJson& block, const char* delta_type, const char* key, std::string_view text) {
    std::string events;
    if (const auto type = block["type"].get<std::string>(); type != open_type_) {
      events += close_block();
      events += named_event({{"type", "content_block_start"}, {"index", index_}, {"content_block", block}});
      open_type_ = type;
    }
    const OrderedJson delta{{"type", delta_type}, {key, text}};
    return events + named_event({{"type", "content_block_delta"}, {"index", index_}, {"delta", delta}});
  }

  std::string close_block() {
    if (open_type_.empty()) return {};
    open_type_.clear();
    return named_event({{"type", "content_block_stop"}, {"index", index_++}});
  }

  std::string model_;
  std::string open_type_;
  std::size_t index_ = 0;
};

}  // namespace

std::unique_ptr<Responder> make_anthropic_responder(std::string model) {
  return std::make_unique<AnthropicResponder>(std::move(model));
}

}  // namespace waste::server
