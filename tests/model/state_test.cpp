#include "model/state.hpp"

#include <cstring>
#include <vector>

#include "tests/helpers/catch.hpp"

namespace waste::model {

TEST_CASE("caches of different widths keep their own entries, and are saved in the order declared") {
  StateShape shape;
  const Caches wide = shape.add_caches(2, 3);
  const Caches narrow = shape.add_caches(1, 1);
  CHECK(shape.values_per_position() == 7);

  State state(shape, 4, false);
  for (std::size_t position = 0; position < 4; ++position) {
    const auto at = static_cast<float>(position);
    state.store(narrow[0], position, 0, std::vector{30 + at});
    state.store(wide[1], position, 0, std::vector(3, 20 + at));
    state.store(wide[0], position, 0, std::vector(3, 10 + at));
  }

  std::vector<std::vector<float>> saved;
  for (const std::span<std::byte> part : state.parts(2)) {
    if (part.empty()) continue;
    std::memcpy(saved.emplace_back(part.size() / sizeof(float)).data(), part.data(), part.size());
  }
  CHECK(saved == std::vector<std::vector<float>>{{10, 10, 10, 11, 11, 11}, {20, 20, 20, 21, 21, 21}, {30, 31}});
}

}  // namespace waste::model
