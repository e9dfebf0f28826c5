#pragma once

#include <array>
#include <csignal>
#include <stop_token>
#include <thread>

namespace waste::cli {

/// While one exists, Ctrl-C and SIGTERM request a stop instead of ending the process; a second signal ends it. Only one
/// may exist at a time. Make it after reading standard input, which a stop request cannot interrupt.
class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  std::stop_token token() const { return source_.get_token(); }

  /// Throws ErrorCode::cancelled if a signal has come.
  void check() const;

  /// The signal that the latest Interrupt caught, or 0.
  static int caught();

 private:
  std::stop_source source_;
  std::array<int, 2> pipe_{};
  std::array<struct sigaction, 2> previous_{};
  std::thread watcher_;
};

}  // namespace waste::cli
