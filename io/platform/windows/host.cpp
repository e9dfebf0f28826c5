#ifdef _WIN32

#include "io/host.hpp"

#include <ws2tcpip.h>

#include <array>

#include "io/platform/windows/win32.hpp"

namespace waste::io {

std::string machine_name() { return "x86_64"; }

const char* home_variable() { return "USERPROFILE"; }

std::filesystem::path path_in_variable(const char* name) {
  constexpr DWORD longest_value = 32768;
  std::wstring value(longest_value, L'\0');
  value.resize(GetEnvironmentVariableW(std::filesystem::path(name).c_str(), value.data(), longest_value));
  return value;
}

std::tm local_time(std::time_t time) {
  std::tm parts{};
  localtime_s(&parts, &time);
  return parts;
}

bool is_loopback_address(const std::string& text) {
  std::array<unsigned char, 4> address{};
  return inet_pton(AF_INET, text.c_str(), address.data()) == 1 && address[0] == 127;
}

bool servers_reuse_addresses() { return false; }

std::string open_file_advice() { return {}; }

}  // namespace waste::io

#endif
