#pragma once

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <new>
#include <span>

#include "kernels/rows.hpp"

namespace waste::test {

/// Memory that ends at an unreadable page, so that any access beyond it faults, a masked or vector one included.
/// It is aligned only as far as its size is, and starts as all ones: NaN to a float.
class GuardedBytes {
 public:
  explicit GuardedBytes(std::size_t size) : size_(size) {
    constexpr std::size_t page = 65536;  // a multiple of every system's
    mapped_ = (size + page - 1) / page * page + page;
#ifdef _WIN32
    base_ = static_cast<std::byte*>(VirtualAlloc(nullptr, mapped_, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
    if (base_ == nullptr) throw std::bad_alloc();
    VirtualFree(base_ + mapped_ - page, page, MEM_DECOMMIT);
#else
    void* base = mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) throw std::bad_alloc();
    base_ = static_cast<std::byte*>(base);
    mprotect(base_ + mapped_ - page, page, PROT_NONE);
#endif
    data_ = base_ + mapped_ - page - size;
    std::memset(base_, 0xFF, mapped_ - page);
  }
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
#ifdef _WIN32
  ~GuardedBytes() { VirtualFree(base_, 0, MEM_RELEASE); }
#else
  ~GuardedBytes() { munmap(base_, mapped_); }
#endif

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::size_t size_;
  std::size_t mapped_;
  std::byte* base_;
  std::byte* data_;
};

/// Repeatable on every standard library, and quick without optimisation.
class Noise {
 public:
  std::uint32_t bits() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::uint32_t>(state_ >> 32);
  }
  /// In [−1, 1).
  float uniform() { return static_cast<float>(bits() >> 8) * 0x1p-23F - 1; }

 private:
  std::uint64_t state_ = 1;
};

/// Guarded, misaligned rows of NaN with NaN between them.
class TestRows : public kernels::Rows {
 public:
  TestRows(std::size_t row_count, std::size_t row_width)
      : kernels::Rows{nullptr, row_count, row_width, row_width + gap},
        bytes_(row_count == 0 ? 0 : sizeof(float) * (row_count * stride - gap)) {
    data = reinterpret_cast<float*>(bytes_.data());
  }
  /// Uniform in centre ± spread.
  TestRows(std::size_t row_count, std::size_t row_width, Noise& noise, float spread = 1, float centre = 0)
      : TestRows(row_count, row_width) {
    for (std::size_t r = 0; r < count; ++r) {
      for (std::size_t c = 0; c < width; ++c) at(r, c) = centre + spread * noise.uniform();
    }
  }
  TestRows(const TestRows& other) : TestRows(other.count, other.width) { std::memcpy(data, other.data, bytes_.size()); }

  TestRows copy() const { return *this; }
  float& at(std::size_t row, std::size_t column) const { return data[row * stride + column]; }

  /// Bit for bit, between the rows too.
  bool operator==(const TestRows& other) const { return std::memcmp(data, other.data, bytes_.size()) == 0; }

  bool gaps_untouched() const {
    for (std::size_t r = 0; r + 1 < count; ++r) {
      if (!std::isnan(at(r, width)) || !std::isnan(at(r, stride - 1))) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t gap = 3;
  GuardedBytes bytes_;
};

/// The largest error seen, as a multiple of the error allowed; NaN counts as infinite.
struct WorstError {
  double ratio = 0;

  void add(double actual, double expected, double allowed) {
    if (actual == expected) return;
    const double error = std::fabs(actual - expected) / allowed;
    ratio = std::isnan(error) ? std::numeric_limits<double>::infinity() : std::max(ratio, error);
  }
};

}  // namespace waste::test
