#include "cli/input/standard_input.hpp"

#include <fmt/format.h>

#include <utility>

#include "io/descriptor.hpp"
#include "io/pipe_origin.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

/// A caller that has text for us writes it at once, so this is generous.
constexpr int caller_patience_s = 5;

using InputKind = io::FileStatus::Kind;

/// `other` if it cannot carry text, as when it is closed.
InputKind input_kind() { return io::descriptor_status(io::standard_input).value_or(io::FileStatus{}).kind; }

bool names_input(const std::string& file) {
  if (file == "-") return true;
  const std::optional<io::FileStatus> input = io::descriptor_status(io::standard_input);
  const std::optional<io::FileStatus> named = io::path_status(file);
  return input && named && named->is_same_file(*input);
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
  return read_as_operand(is_input && input_kind() == InputKind::socket ? "-" : file, check_size, [&] {
    console.note(fmt::format("waiting for the end of {}", is_input ? "standard input" : file));
  });
}

std::string StandardInput::read_offered(bool is_needed, const SizeCheck& check_size, Console& console) {
  const InputKind input = input_kind();
  if (declined_ || used_ || input == InputKind::other) return {};
  if (is_needed) {
    used_ = true;
    return read_as_operand("-", check_size, [&] { console.warn("waiting for the end of standard input"); });
  }

  // Something has begun to read this file, and will want the rest.
  if (input == InputKind::regular && io::is_past_start(io::standard_input)) return {};

  // The first wait also lets a shell close its own copies of the pipe.
  if (!io::becomes_readable(io::standard_input, 1000) && (input == InputKind::socket || io::caller_writes_input()) &&
      !io::becomes_readable(io::standard_input, 1000 * (caller_patience_s - 1))) {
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
  if (!text.empty() && input != InputKind::regular && io::parent_shares_input()) {
    console.warn(fmt::format(
        "took {} of standard input as more text; give --no-stdin if a loop or script reads it too, or --file - if not",
        format_size(text.size())));
  }
  return text;
}

void StandardInput::account(Console& console) const {
  if (declined_ || used_ || input_kind() == InputKind::other) return;
  if (!io::has_unread_bytes(io::standard_input)) return;
  if (gave_up_) {
    fail(ErrorCode::invalid_argument, "text came on standard input too late to be used; --file - waits for it");
  }
  console.warn("the rest of standard input was left unread; --no-stdin says that this is meant");
}

}  // namespace waste::cli
