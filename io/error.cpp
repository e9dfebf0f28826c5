#include "io/error.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <cerrno>
#include <system_error>

namespace waste::io {

Error Error::from_errno(std::string_view action, std::string_view name, int error_number) {
  return {ErrorCode::io, fmt::format("cannot {} {}: {}", action, name, describe_errno(error_number))};
}

std::string describe_errno(int error_number) {
  std::string text = std::generic_category().message(error_number);
  if (rlimit limit{}; error_number == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    const bool hard = limit.rlim_cur == limit.rlim_max;
    text += fmt::format(
        "; the {} limit on open files is {}, and a model takes one for each layer on each drive: raise it (ulimit "
        "-{}n)",
        hard ? "hard" : "soft", limit.rlim_cur, hard ? 'H' : 'S');
  }
  return text;
}

}  // namespace waste::io
