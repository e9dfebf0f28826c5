#pragma once

#include <cstddef>
#include <cstdint>

namespace waste::jinja {

/// What one render may use. A template that passes a limit is stopped with an error that names it.
struct Limits {
  /// A step is a statement, an operation, an item visited, or 16 bytes of text read or written.
  std::uint64_t steps = 100'000'000;
  /// Statements, expressions and macro calls inside one another. Enough to recurse through the deepest JSON.
  std::size_t depth = 512;
  std::size_t text_bytes = std::size_t{64} << 20;  ///< of any string, and of the output
  std::size_t list_items = std::size_t{1} << 20;
  std::size_t memory_bytes = std::size_t{512} << 20;  ///< of all the values alive at once
};

inline constexpr std::size_t max_template_bytes = std::size_t{1} << 20;
/// Of a template's syntax and of lists and dicts, both of which are walked by recursion.
inline constexpr std::size_t max_nesting = 160;

}  // namespace waste::jinja
