#pragma once
// For a program, since these act on the whole process.

#include <functional>
#include <memory>

namespace waste::io {

/// While one exists, Ctrl-C (SIGINT) and SIGTERM call `on_stop`, on another thread, instead of ending the process. A
/// second signal ends it. On Windows, Ctrl-Break counts as SIGTERM. Only one may exist at a time.
class StopSignals {
 public:
  /// Throws Error.
  explicit StopSignals(std::function<void()> on_stop);
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// The signal that the latest one caught, or 0.
  static int caught();

 private:
  struct Watcher;
  std::unique_ptr<Watcher> watcher_;
};

/// Dying of the signal, rather than exiting, is what tells a shell to stop the script that called us.
void end_by_signal(int signal);

/// A write to a closed pipe, or past the limit on a file's size, then fails instead of ending the process.
void ignore_write_signals();

}  // namespace waste::io
