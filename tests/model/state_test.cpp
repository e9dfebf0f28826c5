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

TEST_CASE("a ring keeps its window's positions, and takes no more room in a longer context") {
  StateShape shape;
  const Caches ring = shape.add_caches(1, 1, 3);
  CHECK_FALSE(shape.can_rewind());
  CHECK(State::bytes(shape, 1'000'000, false) == State::bytes(shape, 3, false));
  CHECK_THROWS_WITH(shape.add_caches(1, 1, 4), mentions("windows of both 3 and 4"));

  State state(shape, 100, false);
  for (std::size_t position = 0; position < 5; ++position) {
    state.store(ring[0], position, 0, std::vector{static_cast<float>(position)});
  }
  std::vector<float> saved(3);
  REQUIRE(state.parts(5).back().size() == saved.size() * sizeof(float));
  std::memcpy(saved.data(), state.parts(5).back().data(), saved.size() * sizeof(float));
  CHECK(saved == std::vector<float>{3, 4, 2});
  CHECK(state.parts(2).back().size() == 2 * sizeof(float));
}

}  // namespace waste::model
