#include "cli/terminal/console.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <system_error>
#include <utility>

#include "io/descriptor.hpp"
#include "io/terminal.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"
#include "support/utf8.hpp"

namespace waste::cli {
namespace {

constexpr std::string_view program_prefix = "waste-pipe: ";
constexpr std::string_view erase_line = "\r\x1b[K";
constexpr std::chrono::milliseconds redraw_interval{200};
constexpr std::chrono::milliseconds log_interval{30'000};

/// Returns errno, or 0.
int write_text(int descriptor, std::string_view text) {
  return io::write_all(descriptor, std::as_bytes(std::span(text))) ? 0 : errno;
}

/// A model says what any document tells it to, and escape sequences can rewrite the screen or fill the clipboard.
std::string with_visible_controls(std::string_view bytes) {
  const std::string text = repair_utf8(bytes);
  std::string visible;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '\r' && text[at + 1] == '\n') continue;
    if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f) {
      visible += {'^', static_cast<char>(byte ^ 0x40)};
    } else if (byte == 0xC2 && static_cast<unsigned char>(text[at + 1]) < 0xA0) {  // U+0080 to U+009F
      visible += fmt::format("<U+{:04X}>", static_cast<unsigned char>(text[++at]));
    } else {
      visible += text[at];
    }
  }
  return visible;
}

std::string describe_progress(Console::Unit unit, std::uint64_t done, std::uint64_t total, double per_second) {
  const bool bytes = unit == Console::Unit::bytes;
  const auto amount = [bytes](std::uint64_t value) { return bytes ? format_size(value) : std::to_string(value); };
  std::string text = fmt::format("{}%  {} of {}", 100 * done / total, amount(done), amount(total));
  if (per_second <= 0) return text;
  const std::string rate = bytes ? amount(static_cast<std::uint64_t>(per_second)) : fmt::format("{:.1f}", per_second);
  return fmt::format("{}  {}/s  {} left", text, rate, format_duration(static_cast<double>(total - done) / per_second));
}

}  // namespace

std::string format_duration(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 120) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min", whole / 60);
  return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

Console::Console()
    : error_is_terminal_(io::takes_escapes(io::standard_error)),
      output_is_terminal_(io::is_terminal(io::standard_output)) {}

void Console::print(std::string_view text) {
  if (text.empty()) return;
  const std::lock_guard lock(mutex_);
  erase_progress();
  output_line_open_ = output_is_terminal_ && text.back() != '\n';
  const int error = output_is_terminal_ ? write_text(io::standard_output, with_visible_controls(text))
                                        : write_text(io::standard_output, text);
  if (error == EPIPE) throw OutputClosed();
  if (error != 0) fail(ErrorCode::io, "cannot write to standard output: {}", std::generic_category().message(error));
}

void Console::print_json(const Json& value) {
  print(value.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
}

void Console::note(std::string_view line) {
  if (!quiet_) write_line(program_prefix, line);
}

void Console::report(std::string_view line) {
  if (!quiet_) write_line("", line);
}

void Console::error(std::string_view line) { write_line(program_prefix, line); }

void Console::aside(std::string_view text) {
  if (text.empty() || aside_columns() == 0) return;
  const char* no_colour = std::getenv("NO_COLOR");
  const std::string visible = with_visible_controls(text);
  const std::lock_guard lock(mutex_);
  erase_progress();
  output_line_open_ = text.back() != '\n';
  write_text(io::standard_error,
             no_colour != nullptr && *no_colour != '\0' ? visible : fmt::format("\x1b[2m{}\x1b[22m", visible));
}

std::size_t Console::output_columns() const {
  return output_is_terminal_ ? io::terminal_columns(io::standard_output) : 0;
}

std::size_t Console::aside_columns() const {
  return error_is_terminal_ && !quiet_ ? io::terminal_columns(io::standard_error) : 0;
}

void Console::write_line(std::string_view prefix, std::string_view line) {
  // Names from files and arguments get here, and must neither break the line nor drive the terminal.
  std::string plain(line);
  std::ranges::replace_if(plain, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  const std::lock_guard lock(mutex_);
  erase_progress();
  const bool break_line = error_is_terminal_ && std::exchange(output_line_open_, false);
  write_text(io::standard_error, fmt::format("{}{}{}\n", break_line ? "\n" : "", prefix, with_visible_controls(plain)));
}

void Console::erase_progress() {
  if (std::exchange(progress_shown_, false)) write_text(io::standard_error, erase_line);
}

Progress Console::progress(std::string label, Unit unit) {
  if (quiet_) return [](std::uint64_t, std::uint64_t) {};
  // The rate counts from the first report, since resumed work does not start at zero.
  struct Meter {
    std::optional<std::uint64_t> first_done;
    Clock::time_point first_time;
    Clock::time_point drawn = Clock::now();
  };
  return [this, label = std::move(label), unit, meter = std::make_shared<Meter>()](std::uint64_t done,
                                                                                   std::uint64_t total) {
    const std::lock_guard lock(mutex_);
    if (done >= total) return erase_progress();
    const Clock::time_point now = Clock::now();
    if (!meter->first_done || done < *meter->first_done) *meter = {done, now, meter->drawn};
    if (output_line_open_ || now - meter->drawn < (error_is_terminal_ ? redraw_interval : log_interval)) return;
    meter->drawn = now;
    const double seconds = std::chrono::duration<double>(now - meter->first_time).count();
    const double per_second = seconds > 0 ? static_cast<double>(done - *meter->first_done) / seconds : 0;
    const std::string line = fmt::format("{} {}", label, describe_progress(unit, done, total, per_second));
    progress_shown_ = error_is_terminal_;
    write_text(io::standard_error,
               progress_shown_ ? std::string(erase_line) + line.substr(0, io::terminal_columns(io::standard_error) - 1)
                               : line + '\n');
  };
}

}  // namespace waste::cli
