#include <fmt/format.h>

#include <ctime>
#include <utility>

#include "server/openai/openai_tools.hpp"
#include "server/responses/responses.hpp"
#include "support/base64.hpp"
#include "support/json_items.hpp"
#include "support/random_id.hpp"

namespace waste::server {
namespace {

/// An item of a response's output, as far as it has been written.
struct OutputItem {
  enum class Kind { content, summary, message, function, custom };

  Kind kind = Kind::message;
  std::string id{};
  std::string text{};  ///< or arguments, or input
  std::string call_id{};
  ToolForm tool{};
  const char* status = "in_progress";
};

/// The words by which the protocol's events know a kind of item.
struct ItemWords {
  const char* id_prefix;
  const char* text_event;  ///< before .delta and .done
  const char* text_key;
  const char* part_event = nullptr;  ///< before .added and .done
  const char* part_type = nullptr;
  const char* part_index = nullptr;
};

ItemWords words_for(OutputItem::Kind kind) {
  switch (kind) {
    case OutputItem::Kind::content:
      return {"rs", "reasoning_text", "text", "content_part", "reasoning_text", "content_index"};
    case OutputItem::Kind::summary:
      return {"rs", "reasoning_summary_text", "text", "reasoning_summary_part", "summary_text", "summary_index"};
    case OutputItem::Kind::message:
      return {"msg", "output_text", "text", "content_part", "output_text", "content_index"};
    case OutputItem::Kind::function:
      return {"fc", "function_call_arguments", "arguments"};
    default:
      return {"ctc", "custom_tool_call_input", "input"};
  }
}

OrderedJson responses_usage(const Outcome& outcome) {
  const Usage& usage = outcome.usage;
  return {{"input_tokens", usage.prompt_tokens},
          {"input_tokens_details", {{"cached_tokens", usage.reused_tokens}, {"cache_write_tokens", 0}}},
          {"output_tokens", usage.reply_tokens},
          {"output_tokens_details", {{"reasoning_tokens", outcome.reasoning_tokens}}},
          {"total_tokens", usage.prompt_tokens + usage.reply_tokens}};
}

class ResponsesResponder final : public Responder {
 public:
  explicit ResponsesResponder(ResponseForm form) : form_(std::move(form)) {}

  /// The items are those that a stream would have built.
  void whole(std::span<const Update> choices, const Outcome& outcome, const Sink& write) override {
    const Update& reply = choices.front();
    Update text;
    text.reasoning = reply.reasoning;
    text.content = reply.content;
    for (const ToolCall& call : reply.calls) text.call_pieces.push_back({0, call.id, call.name, call.arguments});
    stream(text);
    close(outcome.is_cut_short());
    write_with_logprobs(conclude(outcome), reply.logprobs, write);
  }

  std::string begin_stream(std::size_t) override {
    const std::string body = with_settings(response("in_progress"));
    std::string events = lifecycle("created", body);
    return events += lifecycle("in_progress", body);
  }

  std::string stream(const Update& update) override {
    std::string events;
    if (!update.reasoning.empty()) events += extend(form_.summarises ? Kind::summary : Kind::content, update.reasoning);
    if (!update.content.empty()) events += extend(Kind::message, update.content, update.logprobs);
    for (const CallPiece& piece : update.call_pieces) {
      if (!piece.name.empty()) {
        ToolForm tool = form_of(form_.tools, piece.name);
        const Kind kind = tool.is_custom ? Kind::custom : Kind::function;
        events += open({kind, {}, {}, piece.id, std::move(tool)});
      }
      if (!is_open_ || items_.back().call_id.empty()) continue;
      arguments_ += piece.arguments;
      const Kind kind = items_.back().kind;
      const std::string more = kind == Kind::custom ? custom_.add(piece.arguments) : piece.arguments;
      if (!more.empty()) events += extend(kind, more);
    }
    return events;
  }

  /// Without the settings, since an agent's tools and instructions take many KiB.
  std::string sign_of_life(PromptProgress) override {
    return is_open_ ? extend(items_.back().kind, "") : lifecycle("in_progress", write_json(response("in_progress")));
  }

  std::string end_stream(const Outcome& outcome) override {
    std::string events = close(outcome.is_cut_short());
    return events += lifecycle(outcome.is_cut_short() ? "incomplete" : "completed", conclude(outcome));
  }

  /// Some clients heed the one event, and some the other.
  std::string fail_stream(const ApiError& error) override {
    const std::string usual = error.status() == 429 ? "rate_limit_exceeded" : "server_error";
    const OrderedJson cause{{"code", error.code().empty() ? usual : error.code()}, {"message", error.what()}};
    OrderedJson notice = cause;
    notice["error"] = cause;
    OrderedJson body = response("failed");
    body["error"] = cause;
    std::string events = event("error", notice);
    return events += lifecycle("failed", with_settings(body));
  }

 private:
  using Kind = OutputItem::Kind;

  OrderedJson response(const char* status) const {
    OrderedJson output = OrderedJson::array();
    for (const OutputItem& item : items_) output.push_back(item_json(item, true));
    return {{"id", fmt::format("{}{}", response_id_prefix, digits_)},
            {"object", "response"},
            {"created_at", created_},
            {"status", status},
            {"model", form_.model},
            {"output", std::move(output)},
            {"error", nullptr},
            {"incomplete_details", nullptr},
            {"usage", nullptr}};
  }

  std::string with_settings(const OrderedJson& body) const {
    const std::string_view members = std::string_view(form_.settings).substr(1);
    return fmt::format("{}{}{}", left_open(body), members.size() > 1 ? "," : "", members);
  }

  /// The last form of the response, which is stored before the client can ask for it.
  std::string conclude(const Outcome& outcome) {
    OrderedJson body = response(outcome.is_cut_short() ? "incomplete" : "completed");
    if (outcome.is_cut_short()) body["incomplete_details"] = {{"reason", "max_output_tokens"}};
    body["usage"] = responses_usage(outcome);
    body["waste"] = outcome.engine_figures;
    std::string text = with_settings(body);
    if (form_.store != nullptr) {
      form_.store->add({body["id"].get<std::string>(), std::move(form_.input), write_json(body["output"]), text});
    }
    return text;
  }

  /// They go into the message's empty list one at a time. No string before it can spell that, whose quotes are bare.
  void write_with_logprobs(std::string_view body, std::span<const SpeltLogprobs> logprobs, const Sink& write) const {
    constexpr std::string_view list = R"("annotations":[],"logprobs":[)";
    const std::size_t at = body.find(list);
    if (!form_.has_logprobs || at == body.npos) return write(body);
    write(body.substr(0, at + list.size()));
    for (const SpeltLogprobs& token : logprobs) {
      if (&token != logprobs.data()) write(",");
      write(write_json(logprobs_json(token)));
    }
    write(body.substr(at + list.size()));
  }

  static OrderedJson part_json(const OutputItem& item) {
    OrderedJson part{{"type", words_for(item.kind).part_type}, {"text", item.text}};
    if (item.kind == Kind::message) {
      part["annotations"] = OrderedJson::array();
      part["logprobs"] = OrderedJson::array();
    }
    return part;
  }

  OrderedJson item_json(const OutputItem& item, bool with_part) const {
    OrderedJson json{{"id", item.id}, {"type", "message"}, {"status", item.status}};
    if (item.kind == Kind::function || item.kind == Kind::custom) {
      json["type"] = item.kind == Kind::custom ? "custom_tool_call" : "function_call";
      json["call_id"] = item.call_id;
      json["name"] = item.tool.name;
      if (!item.tool.space.empty()) json["namespace"] = item.tool.space;
      json[words_for(item.kind).text_key] = item.text;
      return json;
    }
    OrderedJson parts = OrderedJson::array();
    if (with_part) parts.push_back(part_json(item));
    if (item.kind == Kind::message) {
      json["role"] = "assistant";
    } else {
      json["type"] = "reasoning";
      json["summary"] = OrderedJson::array();
      if (form_.seals)
        json["encrypted_content"] = fmt::format("{}{}", sealed_reasoning_prefix, encode_base64(item.text));
    }
    json[item.kind == Kind::summary ? "summary" : "content"] = std::move(parts);
    return json;
  }

  std::string event(std::string_view type, const OrderedJson& members) {
    OrderedJson data{{"type", type}, {"sequence_number", events_++}};
    data.update(members);
    return named_event(data);
  }

  std::string lifecycle(std::string_view stage, std::string_view body) {
    return fmt::format(
        "event: response.{0}\ndata: {{\"type\":\"response.{0}\",\"sequence_number\":{1},\"response\":{2}}}\n\n", stage,
        events_++, body);
  }

  std::string item_event(std::string_view stage, bool with_part) {
    return event(fmt::format("response.output_item.{}", stage),
                 {{"output_index", items_.size() - 1}, {"item", item_json(items_.back(), with_part)}});
  }

  /// An event of the open item's text, or of the part that holds it.
  std::string inner_event(std::string_view name, std::string_view stage, OrderedJson members) {
    members["item_id"] = items_.back().id;
    members["output_index"] = items_.size() - 1;
    if (const char* index = words_for(items_.back().kind).part_index) members[index] = 0;
    return event(fmt::format("response.{}.{}", name, stage), members);
  }

  std::string part_event(std::string_view stage) {
    const char* name = words_for(items_.back().kind).part_event;
    return name == nullptr ? "" : inner_event(name, stage, {{"part", part_json(items_.back())}});
  }

  std::string open(OutputItem item) {
    std::string events = close(false);
    item.id = fmt::format("{}_{}_{}", words_for(item.kind).id_prefix, digits_, items_.size());
    items_.push_back(std::move(item));
    is_open_ = true;
    arguments_.clear();
    custom_ = {};
    events += item_event("added", false);
    return events += part_event("added");
  }

  std::string extend(Kind kind, std::string_view text, std::span<const SpeltLogprobs> logprobs = {}) {
    std::string events = is_open_ && items_.back().kind == kind ? "" : open({kind});
    items_.back().text += text;
    OrderedJson members{{"delta", text}};
    if (kind == Kind::message) members["logprobs"] = OrderedJson::array();
    for (const SpeltLogprobs& token : logprobs) members["logprobs"].push_back(logprobs_json(token));
    return events += inner_event(words_for(kind).text_event, "delta", std::move(members));
  }

  std::string close(bool is_cut_short) {
    if (!std::exchange(is_open_, false)) return {};
    OutputItem& item = items_.back();
    const bool is_whole = item.call_id.empty() ? !is_cut_short : try_parse_json(arguments_).has_value();
    item.status = is_whole ? "completed" : "incomplete";
    const ItemWords words = words_for(item.kind);
    OrderedJson members{{words.text_key, item.text}};
    if (item.kind == Kind::message) members["logprobs"] = OrderedJson::array();
    if (item.kind == Kind::function) members["name"] = item.tool.name;
    std::string events = inner_event(words.text_event, "done", std::move(members));
    events += part_event("done");
    return events += item_event("done", true);
  }

  ResponseForm form_;
  std::string digits_ = random_id("");
  std::time_t created_ = std::time(nullptr);
  std::size_t events_ = 0;
  std::vector<OutputItem> items_;
  bool is_open_ = false;   ///< the last item
  std::string arguments_;  ///< of the open call, as the model wrote them
  CustomInput custom_;
};

}  // namespace

std::unique_ptr<Responder> make_responses_responder(ResponseForm form) {
  return std::make_unique<ResponsesResponder>(std::move(form));
}

}  // namespace waste::server
