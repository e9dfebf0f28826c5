#include <fmt/chrono.h>
#include <fmt/format.h>

#include <utility>

#include "server/ollama/ollama.hpp"

namespace waste::server {
namespace {

std::int64_t in_nanoseconds(std::chrono::duration<double> time) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

/// Null unless they are an object, as those of a call that was cut short are not.
OrderedJson arguments_object(const ToolCall& call) try {
  const OrderedJson arguments = parse_ordered_json(call.arguments.empty() ? "{}" : call.arguments, "a call");
  return arguments.is_object() ? arguments : OrderedJson();
} catch (const Error&) {
  return {};
}

/// All but `done` and the logprobs. `calls` counts those of the reply so far.
OrderedJson ollama_part(const OllamaReplyForm& form, const Update& update, std::size_t& calls) {
  OrderedJson part{{"model", form.model}, {"created_at", ollama_time(std::chrono::system_clock::now())}};
  if (form.route == OllamaRoute::generate) {
    part["response"] = update.content;
    if (!update.reasoning.empty()) part["thinking"] = update.reasoning;
    return part;
  }
  std::string content = update.content;
  OrderedJson tool_calls = OrderedJson::array();
  for (const ToolCall& call : update.calls) {
    const OrderedJson arguments = arguments_object(call);
    if (arguments.is_null()) {  // which the protocol cannot carry as a call
      content += fmt::format("{}({})", call.name, call.arguments);
      continue;
    }
    tool_calls.push_back(
        {{"id", call.id}, {"function", {{"index", calls}, {"name", call.name}, {"arguments", arguments}}}});
    ++calls;
  }
  OrderedJson& message = part["message"] = {{"role", "assistant"}, {"content", content}};
  if (!update.reasoning.empty()) message["thinking"] = update.reasoning;
  if (!tool_calls.empty()) message["tool_calls"] = tool_calls;
  return part;
}

class OllamaResponder final : public Responder {
 public:
  OllamaResponder(const OllamaReplyForm& form, const Request& request) : form_(form) {
    if (form_.route != OllamaRoute::generate || !request.prompts.empty()) return;
    context_.reserve(request.conversation.messages.size() + 1);
    for (const Message& message : request.conversation.messages) {
      context_.push_back({message.role, message.text, {}});
      for (const Part& part : message.parts) context_.back().text += part.text;
    }
    context_.push_back({"assistant", {}, {}});
  }

  void whole(std::span<const Update> choices, const Outcome& outcome, const Sink& write) override {
    const Update none;
    begin_part(choices.empty() ? none : choices.front(), write);
    write(last_members(outcome));
  }

  std::string_view stream_type() const override { return "application/x-ndjson"; }
  std::string begin_stream(std::size_t) override { return {}; }

  std::string stream(const Update& update) override {
    if (update.reasoning.empty() && update.content.empty() && update.calls.empty() && update.logprobs.empty())
      return {};
    return line(update, not_done);
  }

  std::string sign_of_life(PromptProgress) override { return line({}, not_done); }
  std::string end_stream(const Outcome& outcome) override { return line({}, last_members(outcome)); }
  std::string fail_stream(const ApiError& error) override { return ollama_error(error) + '\n'; }

 private:
  static constexpr std::string_view not_done = R"(,"done":false})";

  std::string line(const Update& update, std::string_view rest) {
    std::string text;
    begin_part(update, [&](std::string_view piece) { text += piece; });
    return text.append(rest).append("\n");
  }

  void begin_part(const Update& update, const Sink& write) {
    if (!context_.empty()) context_.back().text += update.content;
    write(left_open(ollama_part(form_, update, calls_)));
    if (update.logprobs.empty()) return;
    std::string_view lead = R"(,"logprobs":[)";
    for (const SpeltLogprobs& token : update.logprobs) {
      write(std::exchange(lead, ","));
      write(write_json(logprobs_json(token)));
    }
    write("]");
  }

  std::string last_members(const Outcome& outcome) const {
    using Seconds = std::chrono::duration<double>;
    const std::string figures =
        write_json({{"done", true},
                    {"done_reason", outcome.is_cut_short() ? "length" : "stop"},
                    {"total_duration", in_nanoseconds(std::chrono::steady_clock::now() - form_.arrived)},
                    {"load_duration", in_nanoseconds(form_.loading)},
                    {"prompt_eval_count", outcome.usage.prompt_tokens},
                    {"prompt_eval_duration", in_nanoseconds(Seconds(outcome.prefill_s))},
                    {"eval_count", outcome.usage.reply_tokens},
                    {"eval_duration", in_nanoseconds(Seconds(outcome.decode_s))}});
    const std::string context = context_.empty() ? "" : fmt::format(R"(,"context":{})", write_ollama_context(context_));
    return fmt::format("{},{}", context, std::string_view(figures).substr(1));
  }

  const OllamaReplyForm& form_;
  std::vector<Message> context_;  ///< the texts, ending with the reply; empty if none is to be given
  std::size_t calls_ = 0;
};

}  // namespace

std::unique_ptr<Responder> make_ollama_responder(const OllamaReplyForm& form, const Request& request) {
  return std::make_unique<OllamaResponder>(form, request);
}

OrderedJson ollama_empty_reply(const OllamaReplyForm& form, std::string_view done_reason) {
  std::size_t calls = 0;
  OrderedJson reply = ollama_part(form, {}, calls);
  reply["done"] = true;
  reply["done_reason"] = done_reason;
  return reply;
}

std::string ollama_error(const ApiError& error) { return write_json({{"error", error.what()}}); }

std::string ollama_time(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

}  // namespace waste::server
