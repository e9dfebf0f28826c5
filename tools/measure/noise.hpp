#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace waste::measure {

/// Bytes that neither a branch predictor nor a compressing filesystem can exploit. Fills whole 8-byte words.
inline void fill_with_noise(std::span<std::byte> bytes, std::uint64_t seed) {
  std::uint64_t word = seed;
  for (std::size_t at = 0; at + sizeof(word) <= bytes.size(); at += sizeof(word)) {
    word = (word ^ word >> 29) * 0x9e3779b97f4a7c15 + 1;
    std::memcpy(&bytes[at], &word, sizeof(word));
  }
}

}  // namespace waste::measure
