#ifndef _WIN32

#include "io/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>

#include "kernels/rounding.hpp"

namespace waste::io {
namespace {

std::byte* map_anonymous(void* address, std::size_t bytes, int flags) {
  void* start =
      mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return static_cast<std::byte*>(start);
}

}  // namespace

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::byte* map_pages(std::size_t bytes, std::size_t alignment) {
  if (alignment <= page_bytes()) return map_anonymous(nullptr, bytes, 0);
  // Trimmed at the end too, so that no huge page can reach past the data.
  std::byte* const mapped = map_anonymous(nullptr, bytes + alignment, 0);
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const std::size_t lead = round_up(address, alignment) - address;
  if (lead > 0) munmap(mapped, lead);
  munmap(mapped + lead + bytes, alignment - lead);
  return mapped + lead;
}

void unmap_pages(std::byte* start, std::size_t bytes) { munmap(start, bytes); }

// Unlike MADV_DONTNEED, a new mapping frees and zeroes at once on every system.
void renew_pages(std::byte* start, std::size_t bytes) { map_anonymous(start, bytes, MAP_FIXED); }

bool lock_pages(std::byte* start, std::size_t bytes) { return mlock(start, bytes) == 0; }

}  // namespace waste::io

#endif
