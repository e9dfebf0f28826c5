#pragma once

#include <string>
#include <string_view>

#include "server/http/http.hpp"
#include "support/sizes.hpp"

namespace waste::server {

/// Sends a 200 whose body comes in pieces, without holding all of it. A short one gets a Content-Length.
class BodyWriter {
 public:
  BodyWriter(Exchange& exchange, std::string_view content_type) : exchange_(exchange), content_type_(content_type) {}

  void write(std::string_view piece) {
    if (held_.size() >= most_held_bytes) flush();
    held_ += piece;
  }

  /// Sends the header, and all that has been written.
  void flush() {
    if (!streaming_) exchange_.begin_stream(content_type_);
    streaming_ = true;
    exchange_.write(held_);
    held_.clear();
  }

  void finish() { streaming_ ? exchange_.write(held_) : exchange_.reply(200, content_type_, held_); }

 private:
  static constexpr std::size_t most_held_bytes = 16 * kib;

  Exchange& exchange_;
  std::string_view content_type_;
  std::string held_;
  bool streaming_ = false;
};

}  // namespace waste::server
