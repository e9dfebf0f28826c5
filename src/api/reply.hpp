#pragma once

#include <functional>
#include <stop_token>

#include "engine/session/sequence.hpp"
#include "text/vocabulary.hpp"
#include "waste/reply.hpp"

namespace waste::api {

/// As Engine::check().
void check_options(const engine::Core& core, const GenerateOptions& options);

/// As Session::generate().
Reply generate(engine::Sequence& sequence, const GenerateOptions& options,
               const std::function<void(const Piece&)>& on_piece, const std::stop_token& stop);

/// As Session::reply_to().
Reply reply(engine::Sequence& sequence, const text::Vocabulary& vocabulary, const Prompt& prompt,
            const GenerateOptions& options, const std::function<void(const ReplyEvent&)>& on_event,
            const std::stop_token& stop);

}  // namespace waste::api
