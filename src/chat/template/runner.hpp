#pragma once
// Giving a conversation to a template, as transformers' apply_chat_template() does.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "chat/chat_files.hpp"
#include "jinja/template.hpp"
#include "support/ordered_json.hpp"
#include "waste/conversation.hpp"

namespace waste::chat {

/// Where templates differ in what they expect to be given.
struct InputStyle {
  std::string reasoning_key = "reasoning_content";
  bool arguments_as_text = false;  ///< otherwise an object, where they are one
  bool needs_descriptions = false;
  bool refuses_no_thinking = false;
};

struct TemplateInput {
  OrderedJson messages = OrderedJson::array();
  OrderedJson tools;  ///< null if there are none
  bool opens_reply = true;
  std::optional<bool> thinking;
  std::string effort;
};

/// Of a normalised conversation, with an item for each message. `reply_start` is left out.
TemplateInput template_input(const Conversation& conversation, const InputStyle& style);

/// A template with its tokenizer's special tokens.
class TemplateRunner {
 public:
  TemplateRunner(const std::string& source, const ChatTemplate& files);

  /// Roles, switches and special tokens are trusted, and all else is the client's. Throws as jinja::Template does.
  jinja::Text run(const TemplateInput& input, const jinja::Limits& limits = {}) const;

  bool reads(std::string_view variable) const { return template_.mentions(variable); }
  bool spells(std::string_view marker) const { return source_.find(marker) != std::string::npos; }

 private:
  std::string source_;
  jinja::Template template_;
  std::optional<std::tm> now_;
  OrderedJson special_tokens_ = OrderedJson::object();
};

}  // namespace waste::chat
