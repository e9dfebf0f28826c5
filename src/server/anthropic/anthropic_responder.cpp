#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/responder.hpp"
#include "support/base64.hpp"
#include "support/json_items.hpp"
#include "support/random_id.hpp"

namespace waste::server {
namespace {

/// input_tokens leaves out the cached ones.
OrderedJson anthropic_usage(const Usage& usage) {
  return {{"input_tokens", usage.prompt_tokens - usage.reused_tokens},
          {"cache_creation_input_tokens", 0},
          {"cache_read_input_tokens", usage.reused_tokens},
          {"output_tokens", usage.reply_tokens}};
}

const char* stop_reason(StopReason reason) {
  switch (reason) {
    case StopReason::max_tokens:
      return "max_tokens";
    case StopReason::context_full:
      return "model_context_window_exceeded";
    case StopReason::tool_calls:
      return "tool_use";
    case StopReason::stop_string:
      return "stop_sequence";
    default:
      return "end_turn";
  }
}

OrderedJson stop_fields(const Ending& ending) {
  const bool at_string = ending.reason == StopReason::stop_string;
  return {{"stop_reason", stop_reason(ending.reason)},
          {"stop_sequence", at_string ? OrderedJson(ending.stop_string) : OrderedJson()}};
}

/// The protocol allows nothing but an object.
OrderedJson call_input(const ToolCall& call) {
  auto input = try_parse_json(call.arguments);
  return input && input->is_object() ? std::move(*input) : OrderedJson::object();
}

/// Clients drop a thinking block that has none from their history. It proves nothing, and is never checked.
std::string thinking_signature() { return encode_base64("waste-pipe thinking"); }

OrderedJson thinking_block(std::string_view text, std::string_view signature) {
  return {{"type", "thinking"}, {"thinking", text}, {"signature", signature}};
}

OrderedJson text_block(std::string_view text) { return {{"type", "text"}, {"text", text}}; }

OrderedJson call_block(std::string_view id, std::string_view name, const OrderedJson& input) {
  return {{"type", "tool_use"}, {"id", id}, {"name", name}, {"input", input}};
}

class AnthropicResponder final : public Responder {
 public:
  AnthropicResponder(const Request& request, const RequestPolicy& policy)
      : model_(policy.model),
        expected_(request.conversation.thinking && policy.can_think ? Block::thinking : Block::text),
        pings_left_(expected_ == Block::text && !request.conversation.tools.empty() ? pings_before_a_guess : 0) {}

  void whole(std::span<const Update> choices, const Outcome& outcome, const Sink& write) override {
    const Update& reply = choices.front();
    OrderedJson body = message(outcome.usage);
    body.update(stop_fields(outcome));
    OrderedJson& blocks = body["content"];
    if (!reply.reasoning.empty()) blocks.push_back(thinking_block(reply.reasoning, thinking_signature()));
    if (!reply.content.empty()) blocks.push_back(text_block(reply.content));
    for (const ToolCall& call : reply.calls) blocks.push_back(call_block(call.id, call.name, call_input(call)));
    write(write_json(body));
  }

  std::string begin_stream(std::size_t prompt_tokens) override {
    return named_event({{"type", "message_start"}, {"message", message({.prompt_tokens = prompt_tokens})}});
  }

  std::string stream(const Update& update) override {
    std::string events;
    if (!update.reasoning.empty()) events += extend(Block::thinking, update.reasoning);
    if (!update.content.empty()) events += extend(Block::text, update.content);
    for (const CallPiece& piece : update.call_pieces) {
      if (!piece.name.empty()) events += open(Block::call, call_block(piece.id, piece.name, OrderedJson::object()));
      if (open_ == Block::call) events += extend(Block::call, piece.arguments);
    }
    return events;
  }

  /// Only a block can have an empty delta, so before the first token the likeliest one is opened.
  std::string sign_of_life(PromptProgress) override {
    std::string ping = named_event({{"type", "ping"}});
    if (open_ != Block::none || pings_left_ == 0) return ping + extend(open_ == Block::none ? expected_ : open_, "");
    --pings_left_;
    return ping;
  }

  std::string end_stream(const Outcome& outcome) override {
    return close() +
           named_event({{"type", "message_delta"},
                        {"delta", stop_fields(outcome)},
                        {"usage", anthropic_usage(outcome.usage)}}) +
           named_event({{"type", "message_stop"}});
  }

  std::string fail_stream(const ApiError& error) override {
    return fmt::format("event: error\ndata: {}\n\n", error.body(Protocol::anthropic));
  }

 private:
  enum class Block { none, thinking, text, call };
  /// A reply that begins with a call leaves a text block empty, which a short wait is not worth.
  static constexpr std::size_t pings_before_a_guess = 4;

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

  std::string open(Block kind, const OrderedJson& block) {
    std::string events = close();
    open_ = kind;
    return events + named_event({{"type", "content_block_start"}, {"index", index_}, {"content_block", block}});
  }

  std::string delta(const char* type, const char* key, std::string_view text) const {
    return named_event({{"type", "content_block_delta"}, {"index", index_}, {"delta", {{"type", type}, {key, text}}}});
  }

  /// Adds text to a block of this kind, which is opened first unless it is open.
  std::string extend(Block kind, std::string_view text) {
    if (kind == Block::call) return delta("input_json_delta", "partial_json", text);
    const bool is_text = kind == Block::text;
    const std::string opening = kind == open_ ? "" : open(kind, is_text ? text_block("") : thinking_block("", ""));
    return opening + (is_text ? delta("text_delta", "text", text) : delta("thinking_delta", "thinking", text));
  }

  std::string close() {
    if (open_ == Block::none) return {};
    const std::string signing =
        open_ == Block::thinking ? delta("signature_delta", "signature", thinking_signature()) : "";
    open_ = Block::none;
    return signing + named_event({{"type", "content_block_stop"}, {"index", index_++}});
  }

  std::string model_;
  Block expected_;
  std::size_t pings_left_;
  Block open_ = Block::none;
  std::size_t index_ = 0;
};

}  // namespace

std::unique_ptr<Responder> make_anthropic_responder(const Request& request, const RequestPolicy& policy) {
  return std::make_unique<AnthropicResponder>(request, policy);
}

}  // namespace waste::server
