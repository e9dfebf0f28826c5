#include "io/error.hpp"

#include <fmt/format.h>

#include <system_error>

namespace waste::io {

Error Error::from_errno(std::string_view action, std::string_view name, int error_number) {
  return {Kind::system, fmt::format("cannot {} {}: {}", action, name, std::generic_category().message(error_number)),
          error_number};
}

}  // namespace waste::io
