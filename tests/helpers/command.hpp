#pragma once
// Runs the built waste-pipe. Link waste_test_command.

#include <sys/resource.h>
#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/helpers/files.hpp"

namespace waste::test {

struct Outcome {
  int code = 0;  ///< the exit code, or 128 and the signal that ended it
  std::string out;
  std::string err;
};

struct Launch {
  std::vector<std::string> environment;  ///< NAME=VALUE, over a copy of this process's that has no WASTE_ variable
  bool terminal = false;                 ///< one pseudo-terminal for all three streams, which all arrive in `out`
  std::vector<std::pair<int, rlimit>> limits;  ///< for setrlimit()
};

/// The command while it runs. It has cache and config directories of its own, and obeys file permissions even as root.
class Process {
 public:
  explicit Process(const std::vector<std::string>& arguments, const Launch& launch = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  /// Holds its cache and config directories.
  const std::filesystem::path& home() const { return home_.path(); }

  void send(std::string_view input) const;
  /// For one on a terminal.
  void resize(unsigned short columns) const;
  /// The output from the end of the last match through the next `text`. Throws if it does not come.
  std::string await(std::string_view text);
  void close_output();
  /// Ends the input, and waits for the exit.
  Outcome finish();

 private:
  bool read_more();

  TempDir home_;
  bool terminal_;
  pid_t pid_ = -1;
  int input_ = -1;
  int output_ = -1;
  std::string out_;
  std::size_t matched_ = 0;
};

std::string command_path();

Outcome waste_pipe(const std::vector<std::string>& arguments, std::string_view input = "", const Launch& launch = {});

}  // namespace waste::test
