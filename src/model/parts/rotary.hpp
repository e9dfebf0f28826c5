#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <vector>

namespace waste::model {

/// Rotary positions: pair i turns by theta^(−2i / width) radians a position.
struct Rotary {
  enum class Pairs {
    halves,    ///< value i with value i + width / 2
    adjacent,  ///< value 2i with value 2i + 1
  };

  std::size_t width = 0;  ///< the values at the start of a head that rotate; 0 is no rotation
  float theta = 0;
  Pairs pairs = Pairs::halves;
  std::vector<float> rates;  ///< if not empty, a factor on each pair's frequency
  float magnitude = 1;       ///< multiplies the values that rotate
};

class BoundRotary {
 public:
  /// In `values`, a run to rotate starts every `stride`.
  struct Runs {
    std::span<float> values;
    std::size_t stride = 0;
  };

  explicit BoundRotary(const Rotary& spec);

  void rotate(std::size_t position, std::initializer_list<Runs> all) const {
    turn_by(static_cast<float>(position), all);
  }
  void rotate_back(std::size_t position, std::initializer_list<Runs> all) const {
    turn_by(-static_cast<float>(position), all);
  }

 private:
  void turn_by(float positions, std::initializer_list<Runs> all) const;

  std::vector<float> frequencies_;
  Rotary::Pairs pairs_;
  float magnitude_;
};

}  // namespace waste::model
