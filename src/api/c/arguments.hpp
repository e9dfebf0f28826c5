#pragma once
// Checks on what a C caller passes.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "support/fail.hpp"

namespace waste::c_api {

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "{} is null", name);
  return pointer;
}

template <class T>
std::span<T> array(T* first, std::size_t count, std::string_view name) {
  return {count == 0 ? first : required(first, name), count};
}

template <class Enum>
Enum enumerator(std::int32_t value, Enum last, std::string_view name) {
  if (value < 0 || value > static_cast<std::int32_t>(last)) fail(ErrorCode::invalid_argument, "{} is {}", name, value);
  return static_cast<Enum>(value);
}

/// The size that the caller's header gave the struct.
template <class Sized>
std::size_t caller_size(const Sized* value, std::string_view name) {
  const std::size_t size = required(value, name)->size;
  if (size <= sizeof value->size) fail(ErrorCode::invalid_argument, "the size field of {} is not set", name);
  return size;
}

/// The caller's fields over `defaults`. Fields newer than this library must be zero.
template <class Sized>
Sized read_sized(const Sized* given, Sized defaults, std::string_view name) {
  if (given == nullptr) return defaults;
  const std::span bytes(reinterpret_cast<const unsigned char*>(given), caller_size(given, name));
  const std::size_t known = std::min(bytes.size(), sizeof defaults);
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
    fail(ErrorCode::unsupported, "{} sets fields that this release of the library lacks", name);
  }
  std::memcpy(&defaults, given, known);
  return defaults;
}

/// Fills exactly `size` bytes, with zeros for fields newer than this library.
template <class Sized>
void write_sized(Sized value, Sized* out, std::size_t size) {
  value.size = size;
  std::memset(out, 0, size);
  std::memcpy(out, &value, std::min(size, sizeof value));
}

/// Terminated, and cut between characters if it is too long.
inline void copy_text(std::string_view text, std::span<char> out) {
  std::size_t length = std::min(text.size(), out.size() - 1);
  while (length > 0 && length < text.size() && (static_cast<unsigned char>(text[length]) & 0xC0) == 0x80) --length;
  out[text.copy(out.data(), length)] = '\0';
}

}  // namespace waste::c_api
