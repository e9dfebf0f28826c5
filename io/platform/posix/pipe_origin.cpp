#ifndef _WIN32

#include "io/pipe_origin.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>

namespace waste::io {
namespace {

std::filesystem::path process_directory(pid_t process) { return "/proc/" + std::to_string(process); }

bool can_see_descriptors() { return ::access("/proc/self/fd", R_OK) == 0; }

bool leads_to_input(const std::filesystem::path& descriptor) {
  struct stat ours{};
  struct stat theirs{};
  return ::fstat(STDIN_FILENO, &ours) == 0 && ::stat(descriptor.c_str(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/// 0 if there is none.
pid_t parent_of(pid_t process) {
  std::ifstream status(process_directory(process) / "status");
  pid_t parent = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) parent = std::stoi(line.substr(line.find(':') + 1));
  }
  return parent;
}

/// True too of a process that may not be looked into, such as sshd.
bool may_write_input(pid_t process) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(process_directory(process) / "fd", error), end; !error && entry != end;
       entry.increment(error)) {
    struct stat link{};  // its mode is that in which the descriptor was opened
    if (::lstat(entry->path().c_str(), &link) == 0 && (link.st_mode & S_IWUSR) != 0 && leads_to_input(entry->path())) {
      return true;
    }
  }
  return static_cast<bool>(error);
}

}  // namespace

bool parent_shares_input() { return !can_see_descriptors() || leads_to_input(process_directory(::getppid()) / "fd/0"); }

bool caller_writes_input() {
  if (!can_see_descriptors()) return false;
  // Wrappers only pass the pipe on. The first ancestor that has another input made it.
  for (pid_t process = ::getpid(); process != 0; process = parent_of(process)) {
    if (may_write_input(process)) return true;
    if (!leads_to_input(process_directory(process) / "fd/0")) return false;
  }
  return true;  // it comes from outside a container
}

}  // namespace waste::io

#endif
