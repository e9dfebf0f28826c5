#pragma once

#include <cstddef>
#include <span>

namespace waste::io {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Zeroed, page-aligned memory that becomes resident only as it is touched. Move-only.
class Memory {
 public:
  /// Huge pages become resident 2 MiB at a time, but never beyond size().
  enum class Pages { normal, huge };

  Memory() = default;
  /// Throws std::bad_alloc.
  explicit Memory(std::size_t bytes, Pages pages = Pages::normal);
  Memory(Memory&& other) noexcept;
  Memory& operator=(Memory&& other) noexcept;
  ~Memory();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_, size_}; }
  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data_), size_ / sizeof(T)};
  }

  /// Makes a range that starts on a page resident now, where the system can. Safe beside reads and writes of it.
  void back(std::size_t offset, std::size_t bytes) const;
  /// Gives the whole pages inside a range back to the system. They stay usable, and read as zero.
  void release(std::size_t offset, std::size_t bytes);
  /// Moves the point past which memory of Pages::huge uses none, so that touching less takes less.
  void keep_huge_pages_below(std::size_t offset);
  /// Pins all of it in RAM. False where that is not allowed.
  bool lock();

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  Pages pages_ = Pages::normal;
};

}  // namespace waste::io
