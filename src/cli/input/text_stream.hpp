#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "support/sizes.hpp"
#include "support/text_file.hpp"

namespace waste::cli {

inline constexpr std::uint64_t max_text_bytes = 64 * mib;

/// Told the size of a text as it grows, and throws to stop the reading.
using SizeCheck = std::function<void(std::size_t bytes)>;

/// A file, or standard input for "-", read a block at a time, so that its reader can stop anywhere.
class TextStream {
 public:
  /// `on_idle` is called once, if the writer keeps us waiting.
  explicit TextStream(const std::string& file, std::function<void()> on_idle = {});
  TextStream(const TextStream&) = delete;
  TextStream& operator=(const TextStream&) = delete;
  ~TextStream();

  const std::string& name() const { return name_; }

  /// Adds what comes next, as Transcoder gives it. Returns false once there is no more.
  bool append_to(std::string& text);

  /// The rest, as decode_text() gives it. Throws past max_text_bytes.
  std::string read_all(const SizeCheck& check_size);

 private:
  std::string name_;
  std::function<void()> on_idle_;
  Transcoder transcoder_;
  int descriptor_;
  bool ended_ = false;
};

}  // namespace waste::cli
