#pragma once

#include <optional>
#include <string>

#include "support/ordered_json.hpp"

namespace waste::chat {

/// A list of tools as TypeScript declarations: the `tools_ts_str` that Moonshot's tokenizers give their templates.
/// Nothing for schemas that those cannot write either, and the template then writes JSON. The keys must be sorted.
std::optional<std::string> typescript_tools(const OrderedJson& tools);

}  // namespace waste::chat
