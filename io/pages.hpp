#pragma once
// The system's calls behind Memory. Each address is that of a page.

#include <cstddef>

namespace waste::io {

std::size_t page_bytes();

/// Zeroed pages that start at a multiple of `alignment`, where huge pages need that. Throws std::bad_alloc.
std::byte* map_pages(std::size_t bytes, std::size_t alignment);
/// Takes all that map_pages() gave.
void unmap_pages(std::byte* start, std::size_t bytes);
/// Frees pages at once, and leaves zeroed ones in their place. Throws std::bad_alloc.
void renew_pages(std::byte* start, std::size_t bytes);
bool lock_pages(std::byte* start, std::size_t bytes);

}  // namespace waste::io
