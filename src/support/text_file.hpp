#pragma once
// Bytes into text. A byte-order mark names the encoding; without one it is UTF-8, and nothing is guessed.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace waste {

/// A user's file as UTF-8 with LF. Throws, naming `source` and the cause, if it is not text.
std::string decode_text(std::string bytes, std::string_view source);

/// The same for a checkpoint's file, which must be UTF-8, as it must for the tools that share it.
std::string decode_model_text(std::string bytes, std::string_view source);

/// Throws, naming `source`, the line and the cause, unless `text` is UTF-8 without NUL.
void require_text(std::string_view text, std::string_view source, std::size_t first_line = 1);

/// Makes each CRLF or CR an LF.
void normalise_line_ends(std::string& text);

/// The first step of decode_text(), for bytes that arrive in pieces: it removes the mark, and converts from the
/// encoding that the mark names. Unmarked bytes pass as they are, so give the result to require_text().
class Transcoder {
 public:
  explicit Transcoder(std::string source);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  /// What `bytes` complete. Throws, naming the source, if they are not of the marked encoding.
  std::string feed(std::string bytes, bool last);

 private:
  class Converter;

  std::string source_;
  std::string start_;  ///< held back until it shows whether there is a mark
  bool started_ = false;
  std::unique_ptr<Converter> converter_;
};

}  // namespace waste
