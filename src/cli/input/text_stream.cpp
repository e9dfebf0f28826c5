#include "cli/input/text_stream.hpp"

#include <cerrno>
#include <string_view>
#include <utility>

#include "io/descriptor.hpp"
#include "support/fail.hpp"
#include "support/utf8.hpp"

namespace waste::cli {
namespace {

constexpr std::size_t text_block_bytes = 64 * kib;
constexpr int idle_after_ms = 2000;

}  // namespace

// Opening /dev/stdin would fail where the parent made it a socket, as Node.js does.
TextStream::TextStream(const std::string& file, std::function<void()> on_idle)
    : name_(file == "-" ? "standard input" : file),
      on_idle_(std::move(on_idle)),
      transcoder_(name_),
      descriptor_(file == "-" ? io::duplicate_descriptor(io::standard_input)
                              : io::open_descriptor(file, io::Opening::await_stream)) {
  if (descriptor_ < 0) fail_with_errno("open", name_);
}

TextStream::~TextStream() { io::close_descriptor(descriptor_); }

bool TextStream::append_to(std::string& text) {
  if (ended_) return false;
  if (on_idle_ && !io::becomes_readable(descriptor_, idle_after_ms)) std::exchange(on_idle_, nullptr)();
  if (!io::becomes_readable(descriptor_, -1)) return true;

  std::string block(text_block_bytes, '\0');
  const std::int64_t got = io::read_next(descriptor_, block);
  if (got == -EINTR || got == -EAGAIN) return true;
  if (got < 0) throw io::Error::from_errno("read", name_, static_cast<int>(-got));
  block.resize(static_cast<std::size_t>(got));
  ended_ = got == 0;
  text += transcoder_.feed(std::move(block), ended_);
  return !ended_;
}

std::string TextStream::read_all(const SizeCheck& check_size) {
  constexpr std::size_t longest_character_bytes = 4;
  std::string text;
  text.reserve(max_text_bytes + 4 * text_block_bytes);  // untouched pages cost nothing, and growing would copy
  for (std::size_t sound = 0; append_to(text);) {
    // What is not text is called so, however long it is.
    const std::string_view fresh = std::string_view(text).substr(sound);
    sound += valid_utf8_prefix(fresh.substr(0, fresh.find('\0')));
    if (text.size() - sound >= longest_character_bytes) break;

    if (check_size) check_size(text.size());
    if (text.size() > max_text_bytes) {
      fail(ErrorCode::bad_file, "{} is larger than the limit of {}", name_, format_size(max_text_bytes));
    }
  }
  require_text(text, name_);
  normalise_line_ends(text);
  return text;
}

}  // namespace waste::cli
