#include "io/error.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>
#include "io/host.hpp"

namespace waste::io {

Error Error::from_errno(std::string_view action, std::string_view name, int error_number) {
  return {ErrorCode::io, fmt::format("cannot {} {}: {}", action, name, describe_errno(error_number))};
}

std::string describe_errno(int error_number) {
  return std::generic_category().message(error_number) + (error_number == EMFILE ? open_file_advice() : "");
}

}  // namespace waste::io
