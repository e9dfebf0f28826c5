#ifdef _WIN32

#include "io/pages.hpp"

#include <new>

#include "io/platform/windows/win32.hpp"

namespace waste::io {
namespace {

/// Committed pages count against RAM plus the paging file from the start, but take neither until they are touched.
std::byte* commit_pages(void* address, std::size_t bytes, DWORD how) {
  void* start = VirtualAlloc(address, bytes, how | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(start);
}

}  // namespace

std::size_t page_bytes() { return 4096; }

// Large pages take a privilege and can never be given back in part, so none are used.
std::byte* map_pages(std::size_t bytes, std::size_t /*alignment*/) { return commit_pages(nullptr, bytes, MEM_RESERVE); }

void unmap_pages(std::byte* start, std::size_t /*bytes*/) { VirtualFree(start, 0, MEM_RELEASE); }

void renew_pages(std::byte* start, std::size_t bytes) {
  VirtualFree(start, bytes, MEM_DECOMMIT);
  commit_pages(start, bytes, 0);
}

// A process may lock no more than its least working set.
bool lock_pages(std::byte* start, std::size_t bytes) {
  SIZE_T least = 0;
  SIZE_T most = 0;
  return GetProcessWorkingSetSize(GetCurrentProcess(), &least, &most) != FALSE &&
         SetProcessWorkingSetSize(GetCurrentProcess(), least + bytes, most + bytes) != FALSE &&
         VirtualLock(start, bytes) != FALSE;
}

}  // namespace waste::io

#endif
