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
  const double values =
      static_cast<double>(shape.values_per_position()) * static_cast<double>(capacity) +
      static_cast<double>(shape.ring_values_per_position()) * static_cast<double>(std::min(capacity, shape.window()));
  if (values > 0x1p50)
    fail(ErrorCode::out_of_memory, "a context of {} positions is too large for this model", capacity);
  return static_cast<std::size_t>(values) * (kv_f16 ? 2 : 4);
}

}  // namespace

State::State(const StateShape& shape, std::size_t capacity, bool kv_f16)
    : shape_(shape),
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
  owed_rows_ = 0;
  std::ranges::fill(recurrent_.bytes(), std::byte{});
  caches_.release(0, caches_.size());
}

void State::trim(std::size_t positions) {
  const auto release = [&](const Caches& caches, std::size_t length) {
    const std::size_t used = positions / caches.first.period;
    const std::size_t room = length / caches.first.period;
    for (std::size_t i = 0; i < caches.count && used < room; ++i) {
      caches_.release(static_cast<std::size_t>(entry(caches[i], used) - caches_.data()),
                      (room - used) * caches.first.width * value_bytes_);
    }
  };
  for (const Caches& caches : shape_.caches) release(caches, capacity_);
  for (const Caches& rings : shape_.rings) release(rings, std::min(capacity_, shape_.window()));
}

std::byte* State::entry(Cache cache, std::size_t position) const {
  if (cache.window == 0)
    return caches_.data() + (cache.values_before * capacity_ + position * cache.width) * value_bytes_;
  const std::size_t ring =
      shape_.values_per_position() * capacity_ + cache.values_before * std::min(capacity_, cache.window);
  return caches_.data() + (ring + position % cache.window * cache.width) * value_bytes_;
}

void State::store(Cache cache, std::size_t position, std::size_t first, std::span<const float> values) {
  encode(entry(cache, position), first, values);
}

void State::encode(std::byte* encoded, std::size_t first, std::span<const float> values) const {
  std::byte* to = encoded + first * value_bytes_;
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

void State::store_encoded(Cache cache, std::size_t position, const std::byte* encoded) {
  std::memcpy(entry(cache, position), encoded, cache.width * value_bytes_);
}

void State::copy_ring(Cache ring, std::size_t positions, State& to) const {
  std::memcpy(to.entry(ring, 0), entry(ring, 0), std::min(positions, ring.window) * ring.width * value_bytes_);
}

kernels::KeysAndValues State::view(Cache cache, std::size_t first, std::size_t end, std::size_t first_value) const {
  const std::byte* keys = entry(cache, first);
  return {keys, keys + first_value * value_bytes_, cache.width * value_bytes_, end - first, value_bytes_ == 2, first};
}

kernels::KeysAndValues State::view(kernels::ConstRows entries, std::size_t first, std::size_t first_value) const {
  const auto* keys = reinterpret_cast<const std::byte*>(entries.data);
  return {keys, keys + first_value * value_bytes_, entries.stride * sizeof(float), entries.count, value_bytes_ == 2,
          first};
}

std::vector<std::span<std::byte>> State::parts(std::size_t count) const {
  std::vector<std::span<std::byte>> parts{recurrent_.bytes()};
  const auto add = [&](const Caches& caches, std::size_t positions) {
    for (std::size_t i = 0; i < caches.count; ++i) {
      parts.emplace_back(entry(caches[i], 0), positions / caches.first.period * caches.first.width * value_bytes_);
    }
  };
  for (const Caches& rings : shape_.rings) add(rings, std::min(count, shape_.window()));
  for (const Caches& caches : shape_.caches) add(caches, count);
  return parts;
}

std::size_t State::overwritten_parts() const {
  std::size_t count = 1;
  for (const Caches& rings : shape_.rings) count += rings.count;
  return count;
}

std::size_t State::log_bytes(const StateShape& shape) {
  return round_up(most_tentative_rows * (shape.logged_floats + shape.ring_values_per_position()) * sizeof(float),
                  4 * kib);
}

void State::open_log() {
  if (log_.size() == 0) log_ = io::Memory(log_bytes(shape_));
}

kernels::Rows State::logged(std::size_t offset, std::size_t floats, std::size_t rows) const {
  return {reinterpret_cast<float*>(log_.data()) + offset, rows, floats,
          shape_.logged_floats + shape_.ring_values_per_position()};
}

void State::log_encoded(Cache ring, std::size_t row, const std::byte* encoded) {
  std::memcpy(logged(shape_.logged_floats + ring.values_before, ring.width, row + 1)[row].data(), encoded,
              ring.width * value_bytes_);
}

void State::commit(std::size_t position, std::size_t rows) {
  for (const Caches& rings : shape_.rings) {
    for (std::size_t i = 0; i < rings.count; ++i) {
      const kernels::Rows entries = logged(shape_.logged_floats + rings[i].values_before, rings[i].width, rows);
      for (std::size_t row = 0; row < rows; ++row) {
        store_encoded(rings[i], position + row, std::as_bytes(entries[row]).data());
      }
    }
  }
  owed_rows_ = shape_.logged_floats > 0 ? rows : 0;
}

}  // namespace waste::model
