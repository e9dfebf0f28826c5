#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace waste::io {

/// what() is one line that names the file and the cause.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    system,       ///< a call failed; see error_number()
    truncated,    ///< the file ends before the bytes wanted
    unsupported,  ///< this build or machine lacks the facility
  };

  Error(Kind kind, const std::string& message, int error_number = 0)
      : std::runtime_error(message), kind_(kind), error_number_(error_number) {}

  /// "cannot ACTION NAME: the text of the errno value"
  static Error from_errno(std::string_view action, std::string_view name, int error_number);

  Kind kind() const noexcept { return kind_; }
  int error_number() const noexcept { return error_number_; }

 private:
  Kind kind_;
  int error_number_;
};

}  // namespace waste::io
