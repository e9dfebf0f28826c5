#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "support/checksum.hpp"
#include "support/json.hpp"

namespace waste::container {

/// The hash behind fingerprints and seals. Files hold it, so it must never change; docs/formats.md defines it.
class ValueHash {
 public:
  void add_bytes(std::span<const std::byte> bytes) { value_ = stable_hash(bytes, value_); }
  void add_number(std::uint64_t number) { add_bytes(std::as_bytes(std::span(&number, 1))); }
  void add_text(std::string_view text);
  /// By value, so that neither an editor's layout nor a library's way of printing matters.
  void add_json(const Json& value);

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = stable_hash({});
};

}  // namespace waste::container
