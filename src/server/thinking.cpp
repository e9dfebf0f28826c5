// Each vendor has its own words for whether and how hard a model thinks, and clients send any of them to any route.

#include <algorithm>
#include <optional>

#include "server/request.hpp"
#include "support/strings.hpp"

namespace waste::server {
namespace {

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// Absent unless `field` is an object.
Field setting_in(const Field& field, std::string_view key) {
  static const OrderedJson none;
  return field.is(Field::Type::object) ? field[key] : Field(none);
}

std::optional<bool> parse_switch(const Field& field) {
  if (field.is(Field::Type::object)) {
    if (field["enabled"]) return parse_switch(field["enabled"]);
    return field["type"] ? std::optional(field["type"].string() != "disabled") : std::nullopt;
  }
  if (!field.is(Field::Type::string)) return field.boolean();
  const std::string word = ascii_lower(field.string());
  if (is_any_of(word, {"disabled", "off", "none", "false"})) return false;
  if (is_any_of(word, {"enabled", "on", "true", "adaptive", "low", "medium", "high", "xhigh", "max"})) return true;
  if (!is_any_of(word, {"auto", "default", ""})) field.refuse("must be true, false, enabled or disabled");
  return std::nullopt;
}

/// The model's word for a request's: the next one up that it has, or its greatest. No word means "max" if it has that,
/// and otherwise its own default.
std::string effort_for(const std::string& word, const std::vector<std::string>& efforts) {
  const auto knows = [&](std::string_view effort) { return std::ranges::count(efforts, effort) > 0; };
  if (word.empty()) return knows("max") ? "max" : "";
  if (efforts.empty() || knows(word)) return word;
  if (word == "low") return efforts.front();
  return word == "medium" && knows("high") ? "high" : efforts.back();
}

}  // namespace

void parse_thinking(const Field& body, const RequestPolicy& policy, bool by_default, Request& request) {
  const Field arguments = body["chat_template_kwargs"];
  const Field reasoning = body["reasoning"];
  std::optional<bool> asked;
  for (const Field& field : {body["thinking"], body["enable_thinking"], body["think"], arguments["enable_thinking"],
                             arguments["thinking"], reasoning}) {
    if (!asked) asked = parse_switch(field);
  }

  const Field own_effort = body.first_of({"reasoning_effort", "thinking_effort"})
                               .or_else(setting_in(reasoning, "effort"))
                               .or_else(arguments["reasoning_effort"]);
  // Anthropic's is the effort of the whole reply, and so turns no thinking on.
  const Field effort = own_effort.or_else(body["output_config"]["effort"]);
  std::string word = ascii_lower(effort.string_or_empty());
  if (is_any_of(word, {"auto", "default"})) word.clear();
  if (is_any_of(word, {"none", "minimal", "off", "disable", "disabled"})) {
    asked = false;
    word.clear();
  } else if (!is_any_of(word, {"", "low", "medium", "high", "xhigh", "max"})) {
    effort.refuse("must be low, medium, high, xhigh or max, or else none, minimal or off");
  }
  if (!asked && own_effort && !word.empty()) asked = true;

  const Field budget = setting_in(body["thinking"], "budget_tokens")
                           .or_else(setting_in(reasoning, "max_tokens"))
                           .or_else(body.first_of({"thinking_budget", "thinking_token_budget", "reasoning_budget"}))
                           .or_else(arguments["thinking_budget"]);
  if (budget && !budget.is_minus_one()) {
    request.generate.max_reasoning_tokens = budget.count(0).value_or(0);
    asked = asked.value_or(true) && request.generate.max_reasoning_tokens > 0;
  }

  request.conversation.thinking = asked.value_or(by_default);
  request.conversation.effort = request.conversation.thinking ? effort_for(word, policy.efforts) : "";
}

}  // namespace waste::server
