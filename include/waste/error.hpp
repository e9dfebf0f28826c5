#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "waste/export.h"

namespace waste {

enum class ErrorCode {
  invalid_argument = 1,  ///< an option or input that cannot be honoured
  bad_file,              ///< a file that is malformed, truncated or damaged
  io,                    ///< a file that is missing, or a failed read or write
  unsupported,           ///< a model, format or feature that this release or machine lacks
  out_of_memory,         ///< a budget below the floor, or a failed allocation
  context_full,          ///< more positions than the context holds
  cancelled,             ///< a stop was requested
  busy,                  ///< every session is in use; try again when one has ended
};

/// What the library throws. what() is one line that names the cause and, where there is one, the file.
class WASTE_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::string field = {})
      : std::runtime_error(message), code_(code), field_(std::move(field)) {}
  ErrorCode code() const noexcept { return code_; }
  /// The part of the caller's input that is at fault, whatever the code: a path such as "messages[1].role", or an
  /// image's name. Empty if no one part is.
  const std::string& field() const noexcept { return field_; }

 private:
  ErrorCode code_;
  std::string field_;
};

}  // namespace waste
