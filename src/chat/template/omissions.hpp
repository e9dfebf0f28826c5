#pragma once
// Finding what a template would leave out of one conversation, by running it with a label in place of each text.

#include <string>
#include <vector>

#include "chat/template/runner.hpp"

namespace waste::chat {

struct Omissions {
  std::vector<bool> texts;  ///< for each message
  std::string first;        ///< in words; empty if nothing is left out
};

/// Covers the text of each message, each call and each tool. Whether to show reasoning is the template's choice.
Omissions find_omissions(const TemplateRunner& runner, TemplateInput input);

}  // namespace waste::chat
