#include "support/text_file.hpp"

#include <unicode/ucnv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "support/fail.hpp"
#include "support/utf8.hpp"

namespace waste {
namespace {

constexpr std::size_t longest_mark_bytes = 4;

struct Mark {
  const char* encoding = nullptr;  ///< null if there is none
  std::int32_t bytes = 0;

  bool needs_converting() const { return encoding != nullptr && std::string_view(encoding) != "UTF-8"; }
};

Mark find_mark(std::string_view bytes) {
  Mark mark;
  UErrorCode status = U_ZERO_ERROR;
  const auto length = static_cast<std::int32_t>(std::min(bytes.size(), longest_mark_bytes));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the length is passed
  mark.encoding = ucnv_detectUnicodeSignature(bytes.data(), length, &mark.bytes, &status);
  // UTF-7's mark is ordinary ASCII, with which any text may begin.
  return mark.encoding == nullptr || std::string_view(mark.encoding) == "UTF-7" ? Mark() : mark;
}

}  // namespace

class Transcoder::Converter {
 public:
  explicit Converter(const char* encoding) : encoding_(encoding) {
    UErrorCode status = U_ZERO_ERROR;
    from_.adoptInstead(ucnv_open(encoding, &status));
    to_.adoptInstead(ucnv_open("UTF-8", &status));
    ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    ucnv_setFromUCallBack(to_.getAlias(), UCNV_FROM_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    if (U_FAILURE(status)) fail(ErrorCode::unsupported, "cannot read {} text: {}", encoding, u_errorName(status));
  }

  std::string convert(const std::string& bytes, bool last, std::string_view source) {
    std::string text;
    const char* next = bytes.data();
    UErrorCode status = U_ZERO_ERROR;
    do {
      status = U_ZERO_ERROR;
      std::array<char, 4096> block{};
      char* end = block.data();
      ucnv_convertEx(to_.getAlias(), from_.getAlias(), &end, block.data() + block.size(), &next,
                     bytes.data() + bytes.size(), pivot_.data(), &pivot_read_, &pivot_written_,
                     pivot_.data() + pivot_.size(), 0, static_cast<UBool>(last), &status);
      text.append(block.data(), end);
    } while (status == U_BUFFER_OVERFLOW_ERROR);
    if (U_FAILURE(status)) {
      fail(ErrorCode::bad_file, "{} is marked as {} but {}; save it as UTF-8", source, encoding_,
           status == U_TRUNCATED_CHAR_FOUND ? "ends inside a character" : "has bytes that are not");
    }
    return text;
  }

 private:
  const char* encoding_;
  icu::LocalUConverterPointer from_;
  icu::LocalUConverterPointer to_;
  std::array<UChar, 1024> pivot_{};
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
};

Transcoder::Transcoder(std::string source) : source_(std::move(source)) {}
Transcoder::~Transcoder() = default;

std::string Transcoder::feed(std::string bytes, bool last) {
  if (!started_) {
    bytes.insert(0, std::exchange(start_, {}));
    // No mark has a newline, and whoever sent a short line may be waiting for its answer.
    started_ = last || bytes.size() >= longest_mark_bytes || bytes.find('\n') != std::string::npos;
    if (!started_) return std::exchange(start_, std::move(bytes));
    const Mark mark = find_mark(bytes);
    bytes.erase(0, static_cast<std::size_t>(mark.bytes));
    if (mark.needs_converting()) converter_ = std::make_unique<Converter>(mark.encoding);
  }
  if (converter_) return converter_->convert(bytes, last, source_);
  return bytes;
}

void require_text(std::string_view text, std::string_view source, std::size_t first_line) {
  const std::size_t valid = valid_utf8_prefix(text);
  const std::size_t fault = std::min(valid, text.find('\0'));
  if (fault == text.size()) return;
  const std::size_t line = first_line + static_cast<std::size_t>(std::ranges::count(text.substr(0, fault), '\n'));
  if (fault < valid) {
    fail(ErrorCode::bad_file,
         "{} has a NUL byte (line {}), so it is binary or UTF-16 without a byte-order mark; save it as UTF-8", source,
         line);
  }
  fail(ErrorCode::bad_file, "{} is not valid UTF-8 (byte 0x{:02X} in line {}); save it as UTF-8", source,
       static_cast<unsigned char>(text[fault]), line);
}

void normalise_line_ends(std::string& text) {
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
}

std::string decode_text(std::string bytes, std::string_view source) {
  std::string text = Transcoder(std::string(source)).feed(std::move(bytes), true);
  require_text(text, source);
  normalise_line_ends(text);
  return text;
}

std::string decode_model_text(std::string bytes, std::string_view source) {
  if (const Mark mark = find_mark(bytes); mark.needs_converting()) {
    fail(ErrorCode::bad_file, "{} is {}, and a model's files are UTF-8; save it as UTF-8", source, mark.encoding);
  }
  return decode_text(std::move(bytes), source);
}

}  // namespace waste
