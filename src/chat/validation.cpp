#include "chat/validation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "chat/messages.hpp"
#include "support/utf8.hpp"
#include "waste/error.hpp"

namespace waste::chat {
namespace {

/// Calls check(item, its path) for each of `items`.
template <class Items, class Check>
void check_each(const Items& items, const std::string& field, const Check& check) {
  std::size_t index = 0;
  for (const auto& item : items) check(item, fmt::format("{}[{}]", field, index++));
}

class Validator {
 public:
  explicit Validator(const ChatFormat& format) : format_(format) {}

  void check(const Conversation& conversation) {
    check_tools(conversation.tools, "tools");
    check_each(conversation.messages, "messages", [&](const auto&... each) { check_message(each...); });
    if (!conversation.required_tool.empty() && std::ranges::count(tool_names_, conversation.required_tool) == 0) {
      throw Error(ErrorCode::invalid_argument, "the tool that must be called is not among the tools", "required_tool");
    }
    check_each(conversation.allowed_tools, "allowed_tools", [&](const std::string& name, const std::string& field) {
      if (std::ranges::count(tool_names_, name) == 0) refuse(field, "is not among the tools");
    });
    if (conversation.tool_choice == ToolChoice::required && tool_names_.empty()) {
      refuse("tool_choice", "requires a call, but there are no tools");
    }
    if (!conversation.schema.empty()) {
      parse_field(conversation.schema, "schema");
    } else if (conversation.response_format == ResponseFormat::json_schema) {
      refuse("schema", "is empty, but the response format needs one");
    }
    const auto& efforts = format_.efforts;
    if (!conversation.effort.empty() && !efforts.empty() && std::ranges::count(efforts, conversation.effort) == 0) {
      refuse("effort", fmt::format("must be one of {} for this model", fmt::join(efforts, ", ")));
    }
    require_utf8(conversation.reply_start, "reply_start");
    if (!conversation.reply_start.empty() && !conversation.wants_reply) refuse("reply_start", "needs wants_reply");
  }

 private:
  void require_feature(bool present, std::string_view feature, const std::string& field) const {
    if (present) return;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("this model's chat format ({}) has no {}", format_.name, feature), field);
  }

  static OrderedJson parse_field(const std::string& json, const std::string& field) {
    require_utf8(json, field);
    try {
      return parse_ordered_json(json, field);
    } catch (const Error& error) {
      throw Error(ErrorCode::invalid_argument, error.what(), field);
    }
  }

  static OrderedJson parse_object(const std::string& json, const std::string& field) {
    OrderedJson value = parse_field(json, field);
    if (!value.is_object()) refuse(field, "must be a JSON object");
    return value;
  }

  void check_tools(std::span<const Tool> tools, const std::string& list) {
    if (!tools.empty()) require_feature(format_.tools, "tools", list);
    check_each(tools, list, [&](const Tool& tool, const std::string& field) {
      if (!tool.json.empty()) {
        const OrderedJson whole = parse_object(tool.json, field + ".json");
        const OrderedJson& name = member(whole.contains("function") ? whole["function"] : whole, "name");
        if (name.is_string()) tool_names_.push_back(name.get<std::string>());
        return;
      }
      if (tool.name.empty()) refuse(field + ".name", "is empty");
      require_utf8(tool.name, field + ".name");
      require_utf8(tool.description, field + ".description");
      if (!tool.parameters.empty()) parse_object(tool.parameters, field + ".parameters");
      tool_names_.push_back(tool.name);
    });
  }

  void check_message(const Message& message, const std::string& field) {
    const auto role = parse_role(message.role);
    if (!role) refuse(field + ".role", "must be system, user, assistant or tool");
    const auto only_for = [&](Role owner, const auto& value, const char* name) {
      if (!value.empty() && role != owner)
        refuse(field + name, fmt::format("is for {} messages only", role_name(owner)));
    };
    only_for(Role::assistant, message.reasoning, ".reasoning");
    only_for(Role::assistant, message.calls, ".calls");
    only_for(Role::tool, message.call_id, ".call_id");
    only_for(Role::system, message.tools, ".tools");
    if (role == Role::tool || !message.calls.empty()) require_feature(format_.tools, "tools", field);
    if (!message.images.empty()) require_feature(format_.images, "images", field + ".images");

    require_utf8(message.text, field + ".text");
    require_utf8(message.reasoning, field + ".reasoning");
    require_utf8(message.call_id, field + ".call_id");
    require_utf8(message.name, field + ".name");
    check_each(message.parts, field + ".parts", [&](const Part& part, const std::string& path) {
      if (part.image) require_feature(format_.images, "images", path);
      require_utf8(part.text, path + ".text");
    });
    check_each(message.calls, field + ".calls", [](const ToolCall& call, const std::string& path) {
      if (call.name.empty()) refuse(path + ".name", "is empty");
      require_utf8(call.id, path + ".id");
      require_utf8(call.name, path + ".name");
      require_utf8(call.arguments, path + ".arguments");
    });
    check_tools(message.tools, field + ".tools");
  }

  const ChatFormat& format_;
  std::vector<std::string> tool_names_;
};

}  // namespace

void refuse(const std::string& field, std::string_view complaint) {
  throw Error(ErrorCode::invalid_argument, fmt::format("{} {}", field, complaint), field);
}

void require_utf8(std::string_view text, const std::string& field) {
  const std::size_t valid = valid_utf8_prefix(text);
  if (valid == text.size()) return;
  refuse(field, fmt::format("is not valid UTF-8: it has the byte 0x{:02X} at offset {}; convert it to UTF-8",
                            static_cast<unsigned char>(text[valid]), valid));
}

void validate(const Conversation& conversation, const ChatFormat& format) { Validator(format).check(conversation); }

}  // namespace waste::chat
