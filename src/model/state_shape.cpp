#include "model/state_shape.hpp"

#include "support/fail.hpp"

namespace waste::model {

Caches StateShape::add_caches(std::size_t count, std::size_t width, std::size_t ring_window) {
  if (ring_window != 0 && !rings.empty() && ring_window != window()) {
    fail(ErrorCode::unsupported, "the model has windows of both {} and {} positions", window(), ring_window);
  }
  std::vector<Caches>& kind = ring_window != 0 ? rings : caches;
  kind.push_back({{total_width(kind), width, ring_window}, count});
  return kind.back();
}

Cache StateShape::add_pooled(std::size_t width, std::size_t period) {
  caches.push_back({{total_width(caches), width, 0, period}, 1});
  return caches.back().first;
}

}  // namespace waste::model
