#pragma once
// Rewriting a normalised conversation so that a template loses none of it.

#include "chat/template/splices.hpp"
#include "chat/template/traits.hpp"

namespace waste::chat {

/// Gives calls and their results the ids that the syntax asks for.
void renumber_calls(Conversation& conversation, const CallSyntax& syntax);

/// Whether fit_to_template() can write such calls where a template does not.
bool can_write_calls(const CallSyntax& syntax);

/// Puts what the template has no place for where it has one.
void fit_to_template(Conversation& conversation, const TemplateTraits& traits, Splices& splices);

/// Gives the text of a reply with calls a message of its own, for each index that is set.
void part_text_from_calls(Conversation& conversation, const std::vector<bool>& which);

}  // namespace waste::chat
