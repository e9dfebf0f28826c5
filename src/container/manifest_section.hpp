#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "support/json.hpp"

namespace waste::container {

/// An object of a manifest, whose members are read with their types and ranges checked. `null` counts as absent.
/// Errors name the file and the key.
class Section {
 public:
  /// `path` is how messages name the object: empty, or ending in a separator.
  Section(const Json& object, std::string path, std::string_view source)
      : object_(object), path_(std::move(path)), source_(source) {}

  [[noreturn]] void refuse(std::string_view key, std::string_view fault) const;
  /// Refuses any other key as a later release's.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  const Json& member(const char* key) const;
  std::optional<std::uint64_t> number(const char* key, std::uint64_t least, std::uint64_t most) const;
  std::uint64_t required_number(const char* key, std::uint64_t least, std::uint64_t most) const;
  std::optional<std::uint32_t> checksum(const char* key, bool required) const;
  /// Text that can go into a one-line message as it is. Empty if absent.
  std::string name(const char* key) const;

  std::string_view source() const { return source_; }

 private:
  const Json& object_;
  std::string path_;
  std::string_view source_;
};

/// Whether a name can go into a one-line message as it is.
bool is_plain_name(std::string_view name);

}  // namespace waste::container
