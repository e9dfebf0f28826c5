#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <vector>

namespace waste::model {

/// Rotary positions, which pair value i with value i + width / 2.
struct Rotary {
  std::size_t width = 0;  ///< the values of a head that rotate; 0 is no rotation
  float theta = 0;
};

class BoundRotary {
 public:
  /// In `values`, a run to rotate starts every `stride`.
  struct Runs {
    std::span<float> values;
    std::size_t stride = 0;
  };

  explicit BoundRotary(const Rotary& spec);

  void rotate(std::size_t position, std::initializer_list<Runs> all) const;

 private:
  std::vector<float> frequencies_;
};

}  // namespace waste::model
