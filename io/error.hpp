#pragma once

#include <string>
#include <string_view>

#include "waste/error.hpp"

namespace waste::io {

/// A call that failed (ErrorCode::io), a file that ends too soon (bad_file), or a facility that this build or machine
/// lacks (unsupported).
class Error : public waste::Error {
 public:
  using waste::Error::Error;

  /// "cannot ACTION NAME: " and describe_errno().
  static Error from_errno(std::string_view action, std::string_view name, int error_number);
};

/// The text of an errno value and, where a limit on the process is the cause, how to raise it.
std::string describe_errno(int error_number);

}  // namespace waste::io
