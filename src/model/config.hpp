#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"

namespace waste::model {

/// Checked access to one object of an untrusted config, which records the keys that were read. `null` counts as
/// absent. A value of the wrong type or out of range is an error that names the file and the key.
class Config {
 public:
  static constexpr std::size_t max_width = std::size_t{1} << 20;

  /// `json` must outlive this. Copies and children share the record.
  Config(const Json& json, std::string_view source);

  /// Does not count as reading.
  bool has(std::string_view key) const;
  /// For the few keys where `null` turns off what is on by default.
  bool is_null(std::string_view key) const;
  /// Of several names for one setting, the first that is present, or else the first. Throws if their values differ.
  std::string_view either(std::initializer_list<std::string_view> keys) const;
  /// An absent object has no keys.
  Config child(std::string_view key) const;

  /// An absent key is `fallback`, which must be in range too: a `low` above it makes the key required.
  std::size_t count(std::string_view key, std::size_t low, std::size_t high = max_width,
                    std::size_t fallback = 0) const;
  /// A list of whole numbers, or a lone one.
  std::set<std::size_t> count_set(std::string_view key) const;
  /// A token id or a list of them. Negative ones mean "none", and are left out.
  std::vector<std::size_t> token_ids(std::string_view key) const;
  float number(std::string_view key, float fallback) const;
  std::vector<float> numbers(std::string_view key) const;
  float positive(std::string_view key, float fallback) const;
  /// true, false, 1 or 0.
  bool flag(std::string_view key, bool fallback = false) const;
  std::string text(std::string_view key, std::string_view fallback = {}) const;
  /// A list of strings, or a lone one.
  std::vector<std::string> texts(std::string_view key) const;

  /// Refuses the model as unsupported if `key` is present and is not the JSON text `expected`.
  void require(std::string_view key, std::string_view expected) const;
  /// Counts keys as read that have no effect on this model.
  void ignore(std::initializer_list<std::string_view> keys) const;
  /// The keys of this object that are present and that nothing has read.
  std::vector<std::string> unread() const;

  /// heads × width, refused unless it fits in 31 bits.
  std::size_t product(std::size_t heads, std::size_t width) const;
  [[noreturn]] void refuse(std::string_view cause) const;
  /// As "rope_scaling.factor is 4, which is not supported".
  [[noreturn]] void refuse_key(std::string_view key) const;

 private:
  const Json* find(std::string_view key) const;
  const Json* read(std::string_view key) const;
  [[noreturn]] void wrong(std::string_view key, std::string_view expected) const;

  const Json* json_;
  std::string source_;
  std::string path_;  ///< of this object, ending in a dot; empty at the top
  std::shared_ptr<std::set<const Json*>> read_;
};

}  // namespace waste::model
