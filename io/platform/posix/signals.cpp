#ifndef _WIN32

#include "io/signals.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <utility>

#include "io/error.hpp"
#include "io/terminal.hpp"
#include "io/threads.hpp"

namespace waste::io {
namespace {

constexpr std::array<int, 2> stop_signals{SIGINT, SIGTERM};

std::atomic<int> caught_signal{0};
std::atomic<int> wake_descriptor{-1};

// `on_stop` may take locks, so the handler only wakes a thread that can call it.
void on_stop_signal(int signal) {
  const int saved_errno = errno;
  if (caught_signal.exchange(signal) != 0) {
    TerminalMode::restore();
    end_by_signal(signal);
  }
  [[maybe_unused]] const ssize_t written = ::write(wake_descriptor, "!", 1);
  errno = saved_errno;
}

}  // namespace

struct StopSignals::Watcher {
  std::array<int, 2> pipe{};
  std::array<struct sigaction, stop_signals.size()> previous{};
  std::thread thread;
};

StopSignals::StopSignals(std::function<void()> on_stop) : watcher_(std::make_unique<Watcher>()) {
  if (::pipe(watcher_->pipe.data()) != 0) throw Error::from_errno("watch for", "Ctrl-C", errno);
  caught_signal = 0;
  wake_descriptor = watcher_->pipe[1];
  watcher_->thread = start_thread([woken = watcher_->pipe[0], stop = std::move(on_stop)] {
    char byte = 0;
    ssize_t count = 0;
    do {
      count = ::read(woken, &byte, 1);
    } while (count < 0 && errno == EINTR);
    if (count > 0) stop();
  });

  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < stop_signals.size(); ++i) ::sigaction(stop_signals[i], &action, &watcher_->previous[i]);
}

StopSignals::~StopSignals() {
  for (std::size_t i = 0; i < stop_signals.size(); ++i) ::sigaction(stop_signals[i], &watcher_->previous[i], nullptr);
  wake_descriptor = -1;
  ::close(watcher_->pipe[1]);
  watcher_->thread.join();
  ::close(watcher_->pipe[0]);
}

int StopSignals::caught() { return caught_signal; }

void end_by_signal(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void ignore_write_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace waste::io

#endif
