#ifndef _WIN32

#include "io/host.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>

namespace waste::io {

std::string machine_name() {
  utsname system{};
  ::uname(&system);
  return system.machine;
}

const char* home_variable() { return "HOME"; }

std::filesystem::path path_in_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::tm local_time(std::time_t time) {
  std::tm parts{};
  ::localtime_r(&time, &parts);
  return parts;
}

bool is_loopback_address(const std::string& text) {
  std::array<unsigned char, 4> address{};
  return ::inet_pton(AF_INET, text.c_str(), address.data()) == 1 && address[0] == 127;
}

bool servers_reuse_addresses() { return true; }

std::string open_file_advice() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return {};
  const bool hard = limit.rlim_cur == limit.rlim_max;
  return fmt::format(
      "; the {} limit on open files is {}, and a model takes one for each layer on each drive: raise it (ulimit -{}n)",
      hard ? "hard" : "soft", limit.rlim_cur, hard ? 'H' : 'S');
}

}  // namespace waste::io

#endif
