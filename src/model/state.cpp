#include "model/state.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "kernels/half.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::model {
namespace {

constexpr float largest_half = 65504;

std::size_t cache_bytes(const StateShape& shape, std::size_t capacity, bool kv_f16) {
  const double values = static_cast<double>(shape.values_per_position()) * static_cast<double>(capacity);
  if (values > 0x1p50)
    fail(ErrorCode::out_of_memory, "a context of {} positions is too large for this model", capacity);
  return shape.values_per_position() * capacity * (kv_f16 ? 2 : 4);
}

}  // namespace

State::State(const StateShape& shape, std::size_t capacity, bool kv_f16)
    : layout_(shape.caches),
      capacity_(capacity),
      value_bytes_(kv_f16 ? 2 : 4),
      recurrent_(shape.recurrent_floats * sizeof(float), io::Memory::Pages::huge),
      caches_(cache_bytes(shape, capacity, kv_f16)) {}

std::size_t State::bytes(const StateShape& shape, std::size_t capacity, bool kv_f16) {
  constexpr std::size_t page_bytes = 4 * kib;
  return round_up(shape.recurrent_floats * sizeof(float), page_bytes) +
         round_up(cache_bytes(shape, capacity, kv_f16), page_bytes);
}

void State::clear() {
  std::ranges::fill(recurrent_.bytes(), std::byte{});
  caches_.release(0, caches_.size());
}

std::byte* State::entry(Cache cache, std::size_t position) const {
  return caches_.data() + (cache.values_before * capacity_ + position * cache.width) * value_bytes_;
}

void State::store(Cache cache, std::size_t position, std::size_t first, std::span<const float> values) {
  std::byte* to = entry(cache, position) + first * value_bytes_;
  if (value_bytes_ == sizeof(float)) {
    std::memcpy(to, values.data(), values.size_bytes());
    return;
  }
  for (const float value : values) {
    const std::uint16_t half = kernels::to_half(std::clamp(value, -largest_half, largest_half));
    std::memcpy(to, &half, sizeof half);
    to += sizeof half;
  }
}

kernels::KeysAndValues State::view(Cache cache, std::size_t count, std::size_t first_value) const {
  const std::byte* keys = entry(cache, 0);
  return {keys, keys + first_value * value_bytes_, cache.width * value_bytes_, count, value_bytes_ == 2};
}

std::vector<std::span<std::byte>> State::parts(std::size_t count) const {
  std::vector<std::span<std::byte>> parts{recurrent_.bytes()};
  for (const Caches& caches : layout_) {
    for (std::size_t i = 0; i < caches.count; ++i) parts.emplace_back(entry(caches[i], 0), entry(caches[i], count));
  }
  return parts;
}

}  // namespace waste::model
