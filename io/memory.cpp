#include "io/memory.hpp"

#include <limits>
#include <new>
#include <utility>

#include "io/file.hpp"
#include "io/pages.hpp"
#include "io/system.hpp"

namespace waste::io {

Memory::Memory(std::size_t bytes, Pages pages) : size_(bytes), pages_(pages) {
  if (bytes == 0) return;
  if (bytes > std::numeric_limits<std::size_t>::max() / 2) throw std::bad_alloc();
  const std::size_t length = round_up(bytes, page_bytes());
  data_ = map_pages(length, pages == Pages::huge ? huge_page_bytes : page_bytes());
  advise_huge_pages(data_, length, pages == Pages::huge);
}

Memory::Memory(Memory&& other) noexcept { *this = std::move(other); }

Memory& Memory::operator=(Memory&& other) noexcept {
  if (this == &other) return *this;
  if (data_ != nullptr) unmap_pages(data_, size_);
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  pages_ = other.pages_;
  return *this;
}

Memory::~Memory() {
  if (data_ != nullptr) unmap_pages(data_, size_);
}

void Memory::back(std::size_t offset, std::size_t bytes) const { populate_pages(data_ + offset, bytes); }

void Memory::release(std::size_t offset, std::size_t bytes) {
  if (offset >= size_) return;
  const std::size_t first = round_up(offset, page_bytes());
  const std::size_t end =
      bytes >= size_ - offset ? round_up(size_, page_bytes()) : round_down(offset + bytes, page_bytes());
  if (first >= end) return;
  renew_pages(data_ + first, end - first);
  advise_huge_pages(data_ + first, end - first, pages_ == Pages::huge);
}

void Memory::keep_huge_pages_below(std::size_t offset) {
  const std::size_t split = round_down(offset, page_bytes());
  advise_huge_pages(data_, split, pages_ == Pages::huge);
  advise_huge_pages(data_ + split, size_ - split, false);
}

bool Memory::lock() { return size_ == 0 || lock_pages(data_, size_); }

}  // namespace waste::io
