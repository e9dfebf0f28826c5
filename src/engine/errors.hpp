#pragma once

namespace waste::engine {

/// Inside a catch block: rethrows what io/ and pipeline/ throw, and std::bad_alloc, as Error, and the rest unchanged.
[[noreturn]] void rethrow_as_error();

/// Returns body(), translating its exceptions.
template <class Body>
decltype(auto) translating_errors(const Body& body) {
  try {
    return body();
  } catch (...) {
    rethrow_as_error();
  }
}

}  // namespace waste::engine
