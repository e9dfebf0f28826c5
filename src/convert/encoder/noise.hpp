#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace waste::encoder {

/// SplitMix64. Unlike the standard library's distributions, it gives the same values on every platform.
class Noise {
 public:
  explicit Noise(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31);
  }

  /// In [0, 1).
  float uniform() { return static_cast<float>(next() >> 40) * 0x1p-24F; }

  /// Very nearly a standard normal: the sum of twelve uniform values.
  float normal() {
    std::uint64_t sum = 0;
    for (int draw = 0; draw < 3; ++draw) {
      const std::uint64_t bits = next();
      for (int shift = 0; shift < 64; shift += 16) sum += (bits >> shift) & 0xFFFFU;
    }
    return static_cast<float>(sum + 6) * 0x1p-16F - 6;
  }

  void fill(std::span<std::byte> bytes) {
    Noise local = *this;  // a store through std::byte could alias the member, which would keep it in memory
    std::size_t at = 0;
    for (; at + 8 <= bytes.size(); at += 8) {
      const std::uint64_t bits = local.next();
      std::memcpy(&bytes[at], &bits, 8);
    }
    for (; at < bytes.size(); ++at) bytes[at] = static_cast<std::byte>(local.next());
    *this = local;
  }

 private:
  std::uint64_t state_;
};

}  // namespace waste::encoder
