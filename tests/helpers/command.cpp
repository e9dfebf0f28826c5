#include "tests/helpers/command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#ifdef __linux__
#include <linux/capability.h>
#include <sys/prctl.h>
#endif

extern char** environ;

namespace waste::test {
namespace {

constexpr int patience_ms = 60'000;

int private_descriptor(int descriptor) {
  if (descriptor < 0 || fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0) throw std::runtime_error("cannot open a stream");
  return descriptor;
}

std::array<int, 2> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw std::runtime_error("cannot make a pipe");
  return {private_descriptor(ends[0]), private_descriptor(ends[1])};
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

/// Earlier entries win.
std::vector<std::string> child_environment(std::vector<std::string> entries, const std::filesystem::path& home) {
  entries.insert(entries.end(), {"XDG_CACHE_HOME=" + home.string(), "XDG_CONFIG_HOME=" + home.string(),
                                 "XDG_STATE_HOME=" + home.string(), "TERM=xterm"});
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("WASTE_")) entries.emplace_back(*entry);
  }
  return entries;
}

[[noreturn]] void become_command(const std::array<int, 3>& streams, bool terminal, char** argv, char** envp) {
  if (terminal) {
    setsid();
    ioctl(streams[0], TIOCSCTTY, 0);
  }
  for (int i = 0; i < 3; ++i) dup2(streams[i], i);
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGPIPE, SIG_DFL);
#ifdef __linux__
  prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
#endif
  execve(argv[0], argv, envp);
  _exit(127);
}

}  // namespace

Process::Process(const std::vector<std::string>& arguments, const Launch& launch) : terminal_(launch.terminal) {
  std::signal(SIGPIPE, SIG_IGN);
  std::array<int, 3> streams{};
  if (terminal_) {
    output_ = private_descriptor(posix_openpt(O_RDWR | O_NOCTTY));
    input_ = private_descriptor(dup(output_));
    if (grantpt(output_) != 0 || unlockpt(output_) != 0) throw std::runtime_error("cannot open a terminal");
    for (int& stream : streams) stream = private_descriptor(open(ptsname(output_), O_RDWR | O_NOCTTY));
  } else {
    const std::array<int, 2> in = make_pipe();
    const std::array<int, 2> out = make_pipe();
    streams = {in[0], out[1], private_descriptor(open((home_ / "stderr").c_str(), O_WRONLY | O_CREAT, 0600))};
    input_ = in[1];
    output_ = out[0];
  }

  std::vector<std::string> words{WASTE_PIPE_BINARY};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<std::string> environment = child_environment(launch.environment, home());
  std::vector<char*> argv = c_strings(words);
  std::vector<char*> envp = c_strings(environment);
  pid_ = fork();
  if (pid_ == 0) {
    for (const auto& [resource, limit] : launch.limits) setrlimit(resource, &limit);
    become_command(streams, terminal_, argv.data(), envp.data());
  }
  for (const int stream : streams) close(stream);
  if (pid_ < 0) throw std::runtime_error("cannot start the command");
}

Process::~Process() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(input_);
  close(output_);
}

void Process::send(std::string_view input) const {
  for (ssize_t written = 0; !input.empty() && (written = write(input_, input.data(), input.size())) > 0;) {
    input.remove_prefix(static_cast<std::size_t>(written));
  }
}

void Process::resize(unsigned short columns) const {
  const winsize size{.ws_row = 24, .ws_col = columns};
  if (ioctl(output_, TIOCSWINSZ, &size) != 0) throw std::runtime_error("cannot resize the terminal");
}

bool Process::read_more() {
  if (output_ < 0) return false;
  pollfd readable{output_, POLLIN, 0};
  if (poll(&readable, 1, patience_ms) == 0) throw std::runtime_error("the command hangs after printing: " + out_);
  std::array<char, 4096> block{};
  const ssize_t got = read(output_, block.data(), block.size());
  if (got > 0) out_.append(block.data(), static_cast<std::size_t>(got));
  return got > 0;
}

std::string Process::await(std::string_view text) {
  while (out_.find(text, matched_) == std::string::npos) {
    if (!read_more()) throw std::runtime_error("the command never printed '" + std::string(text) + "': " + out_);
  }
  const std::size_t start = std::exchange(matched_, out_.find(text, matched_) + text.size());
  return out_.substr(start, matched_ - start);
}

void Process::close_output() { close(std::exchange(output_, -1)); }

Outcome Process::finish() {
  close(std::exchange(input_, -1));
  while (read_more()) {
  }
  int status = 0;
  waitpid(std::exchange(pid_, -1), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out_,
          terminal_ ? "" : read_bytes(home_ / "stderr")};
}

std::string command_path() { return WASTE_PIPE_BINARY; }

Outcome waste_pipe(const std::vector<std::string>& arguments, std::string_view input, const Launch& launch) {
  Process process(arguments, launch);
  process.send(input);
  return process.finish();
}

}  // namespace waste::test
