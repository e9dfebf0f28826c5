#pragma once

#include <string>

namespace waste::grammar {

/// What one reply keeps to. Its markers are as rules.hpp's marked() gives them.
struct Constraint {
  std::string ebnf{};     ///< empty: any reply
  std::string written{};  ///< the start of the reply, if the prompt holds that

  std::string thought_open{};   ///< empty if the model cannot open one itself
  std::string thought_close{};  ///< empty if it never reasons
  std::string closing{};        ///< what is written for the model to end a thought
  bool starts_in_thought = false;
};

}  // namespace waste::grammar
