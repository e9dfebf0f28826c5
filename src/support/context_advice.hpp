#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>

#include "waste/error.hpp"

namespace waste {

/// The end of a message about a full context. `trained` is ModelInfo::trained_context.
inline std::string context_advice(std::size_t context, std::size_t trained) {
  if (trained == 0) return "; raise --ctx, and --budget to hold it";
  if (context < trained)
    return fmt::format("; raise --ctx, up to the model's trained length of {}, and --budget to hold it", trained);
  return fmt::format("; the model's trained length is {}, and a larger --ctx gives poor answers", trained);
}

/// Returns make_prompt(). A tokenizer does not know the trained length, so its refusal of a long prompt gains the
/// advice.
template <class MakePrompt>
auto with_context_advice(std::size_t context, std::size_t trained, const MakePrompt& make_prompt) {
  try {
    return make_prompt();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::context_full) throw;
    throw Error(error.code(), error.what() + context_advice(context, trained));
  }
}

}  // namespace waste
