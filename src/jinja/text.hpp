#pragma once
// Text that knows, for each byte, who wrote it.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace waste::jinja {

enum class Origin : char {
  trusted,  ///< the template's, or a variable's that the caller vouched for
  client,   ///< must never become a control token
};

inline Origin either(Origin a, Origin b) { return a == Origin::client ? a : b; }

/// A part of a Text, valid until that changes.
struct TextView {
  std::string_view bytes;
  std::string_view origins;  ///< an Origin for each byte

  std::size_t size() const { return bytes.size(); }
  bool empty() const { return bytes.empty(); }
  Origin origin_at(std::size_t at) const { return static_cast<Origin>(origins[at]); }
  /// The client's if any byte is.
  Origin origin() const;
  TextView substr(std::size_t at, std::size_t count = std::string_view::npos) const {
    return {bytes.substr(at, count), origins.substr(at, count)};
  }
};

struct Span {
  std::string_view bytes;
  Origin origin = Origin::trusted;
};

/// Valid UTF-8, whose origin changes only between characters.
class Text {
 public:
  const std::string& bytes() const { return bytes_; }
  TextView view() const { return {bytes_, origins_}; }
  /// The whole text in order, as the longest runs of one origin. They point into this object.
  std::vector<Span> spans() const;

  void append(std::string_view bytes, Origin origin);
  void append(TextView text);

 private:
  std::string bytes_;
  std::string origins_;
};

}  // namespace waste::jinja
