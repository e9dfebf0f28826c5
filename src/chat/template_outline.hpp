#pragma once
// Templates are recognised and never run. So that a likeness cannot give a wrong prompt, a format stands in for a
// template only if it accounts for everything that the template can write.

#include <string>
#include <string_view>
#include <vector>

namespace waste::chat {

/// All that a Jinja template can write, in the order of its source: its text and literals, and in braces the names that
/// add or change text, such as {content}, {bos_token} and {trim}. Branches that need one of `unset`, which are
/// variables and roles, are left out.
std::string template_outline(std::string_view source, const std::vector<std::string_view>& unset);

/// What is left of `outline` from the first place where none of `pieces` begins. Empty if they make up all of it.
std::string_view unaccounted(std::string_view outline, const std::vector<std::string>& pieces);

}  // namespace waste::chat
