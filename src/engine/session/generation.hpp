#pragma once

#include <functional>
#include <stop_token>

#include "engine/session/sequence.hpp"
#include "waste/engine.hpp"

namespace waste::engine {

/// As Session::generate().
Reply generate(Sequence& sequence, const GenerateOptions& options, const std::function<void(const Piece&)>& on_piece,
               const std::stop_token& stop);

}  // namespace waste::engine
