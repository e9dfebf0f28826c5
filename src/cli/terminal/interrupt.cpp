#include "cli/terminal/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "cli/terminal/terminal_mode.hpp"
#include "io/threads.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

constexpr std::array<int, 2> stop_signals{SIGINT, SIGTERM};

std::atomic<int> caught_signal{0};
std::atomic<int> wake_descriptor{-1};

// request_stop() runs callbacks and takes locks, so the handler only wakes a thread that may.
void on_stop_signal(int signal) {
  const int saved_errno = errno;
  if (caught_signal.exchange(signal) != 0) {
    TerminalMode::restore();
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
  [[maybe_unused]] const ssize_t written = ::write(wake_descriptor, "!", 1);
  errno = saved_errno;
}

}  // namespace

Interrupt::Interrupt() {
  if (::pipe(pipe_.data()) != 0) {
    fail(ErrorCode::io, "cannot watch for Ctrl-C: {}", io::describe_errno(errno));
  }
  caught_signal = 0;
  wake_descriptor = pipe_[1];
  watcher_ = io::start_thread([this] {
    char byte = 0;
    ssize_t count = 0;
    do {
      count = ::read(pipe_[0], &byte, 1);
    } while (count < 0 && errno == EINTR);
    if (count > 0) source_.request_stop();
  });

  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < stop_signals.size(); ++i) ::sigaction(stop_signals[i], &action, &previous_[i]);
}

Interrupt::~Interrupt() {
  for (std::size_t i = 0; i < stop_signals.size(); ++i) ::sigaction(stop_signals[i], &previous_[i], nullptr);
  wake_descriptor = -1;
  ::close(pipe_[1]);
  watcher_.join();
  ::close(pipe_[0]);
}

void Interrupt::check() const {
  if (source_.stop_requested()) fail(ErrorCode::cancelled, "interrupted");
}

int Interrupt::caught() { return caught_signal; }

}  // namespace waste::cli
