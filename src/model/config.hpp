#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"

namespace waste::model {

/// Checked access to one object of an untrusted model config. `null` counts as absent, and so does a number of
/// another type. Errors name the file and the key.
class Config {
 public:
  static constexpr std::size_t max_width = std::size_t{1} << 20;

  /// `json` must outlive this.
  Config(const Json& json, std::string_view source);

  bool has(std::string_view key) const;
  /// An absent object has no keys.
  Config child(std::string_view key) const;

  /// An absent key is `fallback`, which must be in range too: a `low` above it makes the key required.
  std::size_t count(std::string_view key, std::size_t low, std::size_t high = max_width,
                    std::size_t fallback = 0) const;
  /// A list of whole numbers, or a lone one.
  std::vector<std::size_t> counts(std::string_view key) const;
  float number(std::string_view key, float fallback) const;
  float positive(std::string_view key, float fallback) const;
  bool flag(std::string_view key, bool fallback = false) const;
  /// A string, or the first of a list of them.
  std::string text(std::string_view key, std::string_view fallback = {}) const;

  /// Refuses the model as unsupported if `key` is present and is not the JSON text `expected`.
  void require(std::string_view key, std::string_view expected) const;
  /// heads × width, refused unless it fits in 31 bits.
  std::size_t product(std::size_t heads, std::size_t width) const;
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  const Json* find(std::string_view key) const;

  const Json* json_;
  std::string source_;
};

}  // namespace waste::model
