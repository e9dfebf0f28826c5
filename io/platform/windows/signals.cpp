#ifdef _WIN32

#include "io/signals.hpp"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <utility>

#include "io/error.hpp"
#include "io/platform/windows/win32.hpp"

namespace waste::io {
namespace {

std::atomic<int> caught_signal{0};
std::mutex stop_mutex;  // held during a call of `current_stop`, which must end before its StopSignals does
const std::function<void()>* current_stop = nullptr;

/// Windows gives each call a new thread.
BOOL WINAPI on_stop_key(DWORD event) {
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) return FALSE;
  const int signal = event == CTRL_C_EVENT ? SIGINT : SIGTERM;
  if (caught_signal.exchange(signal) != 0) end_by_signal(signal);
  const std::lock_guard lock(stop_mutex);
  if (current_stop != nullptr) (*current_stop)();
  return TRUE;
}

void set_stop(const std::function<void()>* stop) {
  const std::lock_guard lock(stop_mutex);
  current_stop = stop;
}

}  // namespace

struct StopSignals::Watcher {
  std::function<void()> on_stop;
};

StopSignals::StopSignals(std::function<void()> on_stop) : watcher_(new Watcher{std::move(on_stop)}) {
  caught_signal = 0;
  set_stop(&watcher_->on_stop);
  if (windows::with_errno(SetConsoleCtrlHandler(on_stop_key, TRUE))) return;
  const int error = errno;
  set_stop(nullptr);
  throw Error::from_errno("watch for", "Ctrl-C", error);
}

StopSignals::~StopSignals() {
  SetConsoleCtrlHandler(on_stop_key, FALSE);
  set_stop(nullptr);
}

int StopSignals::caught() { return caught_signal; }

void end_by_signal(int /*signal*/) { TerminateProcess(GetCurrentProcess(), STATUS_CONTROL_C_EXIT); }

void ignore_write_signals() {}

}  // namespace waste::io

#endif
