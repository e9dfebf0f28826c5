#include "chat/template/omissions.hpp"

#include <fmt/format.h>

#include <charconv>
#include <optional>

#include "support/random_id.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

struct LabelledText {
  std::string description;
  std::optional<std::size_t> message;  ///< whose text it is
  bool is_written = false;
};

std::string quoted_start(const OrderedJson& text) {
  constexpr std::size_t longest_quote = 40;
  return write_json(text.get_ref<const std::string&>().substr(0, longest_quote));
}

}  // namespace

Omissions find_omissions(const TemplateRunner& runner, TemplateInput input) {
  const std::string key = random_id("label");
  std::vector<LabelledText> labelled;
  const auto label = [&](OrderedJson& text, std::string_view what, std::optional<std::size_t> message = {}) {
    labelled.push_back({fmt::format("the {} {}", what, quoted_start(text)), message});
    text = fmt::format("{}{}x", key, labelled.size() - 1);
  };
  for (OrderedJson& tool : input.tools) {
    OrderedJson& function = tool.contains("function") ? tool["function"] : tool;
    if (member(function, "name").is_string()) label(function["name"], "tool");
  }
  for (std::size_t index = 0; index < input.messages.size(); ++index) {
    OrderedJson& message = input.messages[index];
    if (!trim(message["content"].get_ref<const std::string&>()).empty()) {
      label(message["content"], message["role"].get<std::string>() + " message", index);
    }
    if (!message.contains("tool_calls")) continue;
    for (OrderedJson& call : message["tool_calls"]) {
      OrderedJson& name = call["function"]["name"];
      // Some templates write the id for the name that it holds.
      const bool id_has_name = call["id"].get<std::string>().find(name.get<std::string>() + ":") != std::string::npos;
      label(name, "call to");
      if (id_has_name) call["id"] = name;
    }
  }

  const jinja::Text output = runner.run(input);
  const std::string& text = output.bytes();
  for (std::size_t at = text.find(key); at != std::string::npos; at = text.find(key, at + 1)) {
    std::size_t index = labelled.size();
    std::from_chars(text.data() + at + key.size(), text.data() + text.size(), index);
    if (index < labelled.size()) labelled[index].is_written = true;
  }
  Omissions omissions{std::vector<bool>(input.messages.size()), {}};
  for (const LabelledText& each : labelled) {
    if (each.is_written) continue;
    if (each.message) omissions.texts[*each.message] = true;
    if (omissions.first.empty()) omissions.first = each.description;
  }
  return omissions;
}

}  // namespace waste::chat
