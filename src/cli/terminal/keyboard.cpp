#include "cli/terminal/keyboard.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <exception>
#include <utility>

#include "io/descriptor.hpp"
#include "support/text_file.hpp"

namespace waste::cli {
namespace {

/// Bytes closer together than this were not typed: a held key repeats every 30 ms or so.
constexpr std::chrono::milliseconds burst_gap{25};
/// A paste whose closing mark is lost must not take the keyboard for ever.
constexpr std::chrono::milliseconds longest_paste_gap{5000};
constexpr std::string_view paste_end_mark = "\x1b[201~";

constexpr std::array<std::pair<std::string_view, Key::Kind>, 10> key_sequences{
    {{"\r", Key::Kind::enter},
     {"\n", Key::Kind::enter},
     {"\x1b\r", Key::Kind::line_break},
     {"\x1b\n", Key::Kind::line_break},
     {"\x1b[13;2u", Key::Kind::line_break},
     {"\x1b[27;2;13~", Key::Kind::line_break},
     {"\x1b[A", Key::Kind::up},
     {"\x1bOA", Key::Kind::up},
     {"\x1b[B", Key::Kind::down},
     {"\x1bOB", Key::Kind::down}}};

bool is_editing_key(unsigned char byte) {
  return (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r') || byte == 0x7f;
}

/// Holds a paste until it outgrows its limit, and then only the reason, so that the rest can be read and dropped.
class PastedText {
 public:
  explicit PastedText(const SizeCheck& check_size) : check_size_(check_size) {}

  void move_from(std::string& typed, std::size_t bytes) {
    if (!refusal_) text_.append(typed, 0, bytes);
    typed.erase(0, bytes);
    try {
      check_size_(text_.size());
    } catch (...) {
      refusal_ = std::current_exception();
    }
  }

  std::string finish() {
    if (refusal_) std::rethrow_exception(refusal_);
    normalise_line_ends(text_);
    std::erase(text_, '\0');
    return std::move(text_);
  }

 private:
  const SizeCheck& check_size_;
  std::string text_;
  std::exception_ptr refusal_;
};

}  // namespace

Key Keyboard::next(const SizeCheck& check_size) {
  if (typed_.empty()) read_more(std::chrono::milliseconds(-1));
  if (typed_.empty()) return {ended_ ? Key::Kind::end : Key::Kind::none};
  if (take("\x1b[200~")) return {Key::Kind::paste, marked_paste(check_size)};
  if (take(paste_end_mark)) return {Key::Kind::none};  // that of a paste which stalled
  for (const auto& [sequence, kind] : key_sequences) {
    if (take(sequence)) return {kind};
  }
  std::size_t length = 1;
  while (length < typed_.size() && (typed_[length] & 0xC0) == 0x80) ++length;
  Key key{Key::Kind::character, typed_.substr(0, length)};
  typed_.erase(0, length);
  return key;
}

std::optional<std::string> Keyboard::unmarked_paste(const SizeCheck& check_size) {
  if (typed_.empty()) read_more(burst_gap);
  if (typed_.empty() || is_editing_key(typed_.front())) return std::nullopt;
  PastedText pasted(check_size);
  do {
    pasted.move_from(typed_, std::ranges::find_if(typed_, is_editing_key) - typed_.begin());
  } while (typed_.empty() && read_more(burst_gap));
  std::string text = pasted.finish();
  text.insert(text.begin(), '\n');
  if (text.ends_with('\n')) {
    text.pop_back();
    typed_.insert(typed_.begin(), '\r');
  }
  return text;
}

std::string Keyboard::marked_paste(const SizeCheck& check_size) {
  PastedText pasted(check_size);
  while (typed_.find(paste_end_mark) == std::string::npos) {
    pasted.move_from(typed_, typed_.size() - std::min(typed_.size(), paste_end_mark.size()));
    if (!read_more(longest_paste_gap)) break;
  }
  pasted.move_from(typed_, std::min(typed_.find(paste_end_mark), typed_.size()));
  typed_.erase(0, paste_end_mark.size());
  return pasted.finish();
}

bool Keyboard::take(std::string_view sequence) {
  while (typed_.size() < sequence.size() && sequence.starts_with(typed_) && read_more(2 * burst_gap)) {
  }
  if (!typed_.starts_with(sequence)) return false;
  typed_.erase(0, sequence.size());
  return true;
}

bool Keyboard::read_more(std::chrono::milliseconds patience) {
  if (!io::becomes_readable(io::standard_input, static_cast<int>(patience.count()))) return false;

  std::array<char, 4096> block{};
  const std::int64_t got = io::read_next(io::standard_input, block);
  ended_ = got == 0 || (got < 0 && got != -EINTR && got != -EAGAIN);
  if (got <= 0) return false;
  for (const char byte : std::string_view(block.data(), static_cast<std::size_t>(got))) {
    if (std::exchange(after_cr_, byte == '\r') && byte == '\n') continue;
    const std::size_t before = typed_.size();
    partial_ += byte;
    characters_.feed({&byte, 1}, typed_);
    if (typed_.size() > before && !is_valid_utf8(std::exchange(partial_, {}))) saw_invalid_ = true;
  }
  return true;
}

}  // namespace waste::cli
