#pragma once

#include <functional>
#include <stop_token>

#include "engine/session/sequence.hpp"
#include "grammar/guide.hpp"
#include "waste/engine.hpp"

namespace waste::engine {

/// As Session::generate(), but for GenerateOptions::schema, which is left to `guide`.
Reply generate(Sequence& sequence, const GenerateOptions& options, const std::function<void(const Piece&)>& on_piece,
               const std::stop_token& stop, grammar::Guide* guide = nullptr);

}  // namespace waste::engine
