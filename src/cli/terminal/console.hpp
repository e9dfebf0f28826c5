#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>

#include "support/json.hpp"
#include "waste/model.hpp"

namespace waste::cli {

/// Whoever was reading standard output has gone. Ends the command quietly.
class OutputClosed : public std::exception {};

/// Results go to standard output; notes, progress and errors to standard error. Thread-safe.
class Console {
 public:
  enum class Unit { bytes, items };

  Console();

  /// Unbuffered, so that text shows as it is made. A terminal is shown control characters instead of obeying them.
  /// Throws OutputClosed, or Error if the write fails.
  void print(std::string_view text);
  /// One object on one line.
  void print_json(const Json& value);

  /// A line that starts with the command's name. --quiet drops it.
  void note(std::string_view line);
  /// A line as it is, such as statistics. --quiet drops it.
  void report(std::string_view line);
  /// As note(), but never dropped: for whatever means that input went unused or that a result is incomplete.
  void warn(std::string_view line) { error(line); }
  void error(std::string_view line);

  /// Part of a running commentary, such as reasoning, for a terminal on standard error. It is dimmed, unless NO_COLOR
  /// is set. Dropped unless aside_columns() is above 0.
  void aside(std::string_view text);

  /// The terminal's width, or 0 if that text goes to none.
  std::size_t output_columns() const;
  std::size_t aside_columns() const;

  /// A callback that shows the share done, the rate and the time left. On a terminal the line is redrawn, and goes when
  /// the work is complete or anything else is printed. A log gets a line every 30 seconds.
  Progress progress(std::string label, Unit unit);

  void silence() { quiet_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  void write_line(std::string_view prefix, std::string_view line);
  void erase_progress();

  std::mutex mutex_;
  bool quiet_ = false;
  bool error_is_terminal_;
  bool output_is_terminal_;
  bool progress_shown_ = false;
  bool output_line_open_ = false;
};

/// As "45 s", "12 min" or "3 h 20 min".
std::string format_duration(double seconds);

}  // namespace waste::cli
