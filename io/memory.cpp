#include "io/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <limits>
#include <new>
#include <utility>

#include "io/file.hpp"
#include "io/system.hpp"

namespace waste::io {
namespace {

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::byte* map_pages(void* address, std::size_t bytes, int flags) {
  void* start =
      mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return static_cast<std::byte*>(start);
}

}  // namespace

Memory::Memory(std::size_t bytes, Pages pages) : size_(bytes), pages_(pages) {
  if (bytes == 0) return;
  if (bytes > std::numeric_limits<std::size_t>::max() / 2) throw std::bad_alloc();
  const std::size_t length = round_up(bytes, page_bytes());
  const std::size_t slack = pages == Pages::huge ? huge_page_bytes : 0;
  data_ = map_pages(nullptr, length + slack, 0);
  if (slack > 0) {
    // Trimmed to start on a huge page and end with the data, so that no huge page can reach past the end.
    const auto address = reinterpret_cast<std::uintptr_t>(data_);
    const std::size_t lead = round_up(address, slack) - address;
    if (lead > 0) munmap(data_, lead);
    data_ += lead;
    munmap(data_ + length, slack - lead);
  }
  advise_huge_pages(data_, length, pages == Pages::huge);
}

Memory::Memory(Memory&& other) noexcept { *this = std::move(other); }

Memory& Memory::operator=(Memory&& other) noexcept {
  if (this == &other) return *this;
  if (data_ != nullptr) munmap(data_, size_);
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  pages_ = other.pages_;
  return *this;
}

Memory::~Memory() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Memory::back(std::size_t offset, std::size_t bytes) const { populate_pages(data_ + offset, bytes); }

void Memory::release(std::size_t offset, std::size_t bytes) {
  if (offset >= size_) return;
  const std::size_t first = round_up(offset, page_bytes());
  const std::size_t end =
      bytes >= size_ - offset ? round_up(size_, page_bytes()) : round_down(offset + bytes, page_bytes());
  if (first >= end) return;
  // Unlike MADV_DONTNEED, a new mapping frees and zeroes at once on every system.
  map_pages(data_ + first, end - first, MAP_FIXED);
  advise_huge_pages(data_ + first, end - first, pages_ == Pages::huge);
}

void Memory::keep_huge_pages_below(std::size_t offset) {
  const std::size_t split = round_down(offset, page_bytes());
  advise_huge_pages(data_, split, pages_ == Pages::huge);
  advise_huge_pages(data_ + split, size_ - split, false);
}

bool Memory::lock() { return size_ == 0 || mlock(data_, size_) == 0; }

}  // namespace waste::io
