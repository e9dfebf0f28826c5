#pragma once

#include <csignal>
#include <stop_token>

#include "io/signals.hpp"
#include "waste/error.hpp"

namespace waste::cli {

/// While one exists, Ctrl-C and SIGTERM request a stop instead of ending the process; a second signal ends it. Only one
/// may exist at a time. Make it after reading standard input, which a stop request cannot interrupt.
class Interrupt {
 public:
  Interrupt() : signals_([this] { source_.request_stop(); }) {}

  std::stop_token token() const { return source_.get_token(); }

  /// Throws ErrorCode::cancelled if a signal has come.
  void check() const {
    if (source_.stop_requested()) throw Error(ErrorCode::cancelled, "interrupted");
  }

  /// The signal that the latest Interrupt caught, or 0.
  static int caught() { return io::StopSignals::caught(); }

 private:
  std::stop_source source_;
  io::StopSignals signals_;
};

}  // namespace waste::cli
