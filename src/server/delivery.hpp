#pragma once
// Sending a reply that takes minutes, to a client that must be kept waiting meanwhile.

#include <functional>
#include <string>

#include "server/call.hpp"
#include "server/http/quota.hpp"
#include "server/responder.hpp"

namespace waste::server {

using OnUpdate = std::function<void(Update, PromptProgress)>;
/// Generates the reply into the call's outcome. It calls `on_update` many times a second, often with nothing.
using Generate = std::function<void(const OnUpdate& on_update)>;

/// Gives back to `memory` what each update held.
void deliver_stream(Call& call, Responder& responder, std::size_t prompt_tokens, Quota::Share& memory,
                    const Generate& generate);
/// A reply that keeps its client waiting long begins early, with white space, which JSON allows and which holds off a
/// read timeout. A failure after that can no longer change the status.
void deliver_whole(Call& call, Responder& responder, const Generate& generate);

}  // namespace waste::server
