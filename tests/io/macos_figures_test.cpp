#include "io/platform/macos_figures.hpp"

#include <vector>

#include "tests/helpers/catch.hpp"

namespace waste::io::macos {

TEST_CASE("a Mac's fast cores are all but its efficiency cores") {
  using Kinds = std::vector<CoreKind>;
  CHECK(fast_cores(Kinds{{"Performance", 12}, {"Efficiency", 4}}) == 12);
  CHECK(fast_cores(Kinds{{"Super", 4}, {"Efficiency", 6}}) == 4);
  CHECK(fast_cores(Kinds{{"Super", 6}, {"Performance", 12}}) == 18);
  CHECK(fast_cores(Kinds{{"Super", 2}, {"Performance", 4}, {"Efficiency", 6}}) == 6);
  CHECK(fast_cores(Kinds{{"", 8}, {"", 2}}) == 8);
}

TEST_CASE("a Mac's available memory falls as it compresses this process and as pressure rises") {
  MemoryFigures memory{.free_bytes = 300, .file_bytes = 4000, .speculative_bytes = 100, .purgeable_bytes = 50};
  CHECK(available_bytes(memory) == 4250);
  memory.own_compressed_bytes = 200;
  CHECK(available_bytes(memory) == 4050);
  memory.pressure = Pressure::critical;
  CHECK(available_bytes(memory) == 50);
  memory.own_compressed_bytes = 9000;
  CHECK(available_bytes(memory) == 0);

  CHECK_FALSE(stalled_share(Pressure::unknown));
  CHECK(stalled_share(Pressure::normal) == 0.0);
  CHECK(stalled_share(Pressure::warning) == 0.5);
  CHECK(stalled_share(Pressure::critical) == 1.0);
}

}  // namespace waste::io::macos
