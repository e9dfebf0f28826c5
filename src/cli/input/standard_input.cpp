#include "cli/input/standard_input.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "cli/input/pipe_origin.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

/// A caller that has text for us writes it at once, so this is generous.
constexpr int caller_patience_s = 5;

/// All zeros if it is closed.
struct stat input_status() {
  struct stat status{};
  ::fstat(STDIN_FILENO, &status);
  return status;
}

bool can_carry_text(const struct stat& input) {
  return S_ISREG(input.st_mode) || S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
}

bool names_input(const std::string& file) {
  const struct stat input = input_status();
  struct stat named{};
  return file == "-" ||
         (::stat(file.c_str(), &named) == 0 && named.st_dev == input.st_dev && named.st_ino == input.st_ino);
}

/// A text that cannot be read is wrong usage, as it is in WASTE.
std::string read_as_operand(const std::string& file, const SizeCheck& check_size, std::function<void()> on_idle) try {
  return TextStream(file, std::move(on_idle)).read_all(check_size);
} catch (const Error& error) {
  if (error.code() != ErrorCode::io && error.code() != ErrorCode::bad_file) throw;
  throw UsageError(error.what());
}

}  // namespace

void StandardInput::declare(Flags& flags) {
  flags.add_switch("--no-stdin", "Leave standard input unread, as a loop that reads it needs", declined_);
}

std::string StandardInput::read_named(const std::string& file, const SizeCheck& check_size, Console& console) {
  const bool is_input = names_input(file);
  if (file == "-" && declined_) throw UsageError("- is standard input, so it cannot go with --no-stdin");
  used_ = used_ || is_input;
  return read_as_operand(is_input && S_ISSOCK(input_status().st_mode) ? "-" : file, check_size, [&] {
    console.note(fmt::format("waiting for the end of {}", is_input ? "standard input" : file));
  });
}

std::string StandardInput::read_offered(bool is_needed, const SizeCheck& check_size, Console& console) {
  const struct stat input = input_status();
  if (declined_ || used_ || !can_carry_text(input)) return {};
  if (is_needed) {
    used_ = true;
    return read_as_operand("-", check_size, [&] { console.warn("waiting for the end of standard input"); });
  }

  // Something has begun to read this file, and will want the rest.
  if (S_ISREG(input.st_mode) && ::lseek(STDIN_FILENO, 0, SEEK_CUR) > 0) return {};

  // The first wait also lets a shell close its own copies of the pipe.
  if (!becomes_readable(STDIN_FILENO, 1000) && (S_ISSOCK(input.st_mode) || caller_writes_input()) &&
      !becomes_readable(STDIN_FILENO, 1000 * (caller_patience_s - 1))) {
    gave_up_ = true;
    console.warn(fmt::format(
        "standard input is open but sent nothing in {} s, so going on without it; --no-stdin skips this wait, and "
        "--file - waits to its end",
        caller_patience_s));
    return {};
  }

  used_ = true;
  std::string text = read_as_operand("-", check_size, [&] {
    console.warn("waiting for the end of standard input, to add it to the text; --no-stdin leaves it unread");
  });
  if (!text.empty() && !S_ISREG(input.st_mode) && parent_shares_input()) {
    console.warn(fmt::format(
        "took {} of standard input as more text; give --no-stdin if a loop or script reads it too, or --file - if not",
        format_size(text.size())));
  }
  return text;
}

void StandardInput::account(Console& console) const {
  int unread = 0;
  if (declined_ || used_ || !can_carry_text(input_status())) return;
  if (::ioctl(STDIN_FILENO, FIONREAD, &unread) != 0 || unread <= 0) return;
  if (gave_up_) {
    fail(ErrorCode::invalid_argument, "text came on standard input too late to be used; --file - waits for it");
  }
  console.warn("the rest of standard input was left unread; --no-stdin says that this is meant");
}

}  // namespace waste::cli
