#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace waste::store {

/// Calls one of Nettle's *_digest functions, which took the digest's size until Nettle 4.
template <std::size_t size, class Function, class Context>
std::array<std::uint8_t, size> finish_digest(Function function, Context& context) {
  std::array<std::uint8_t, size> digest{};
  if constexpr (std::is_invocable_v<Function, Context*, std::uint8_t*>) {
    function(&context, digest.data());
  } else {
    function(&context, size, digest.data());
  }
  return digest;
}

}  // namespace waste::store
