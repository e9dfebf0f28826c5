#include "tests/fuzz/targets.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {

TEST_CASE("every fuzz target accepts its seeds, so that fuzzing starts beyond the first checks") {
  for (const FuzzTarget& target : fuzz_targets()) {
    CAPTURE(target.name);
    const auto seeds = target.seeds();
    CHECK_FALSE(seeds.empty());
    for (const std::string& seed : seeds) CHECK_NOTHROW(target.run(seed));
  }
}

}  // namespace waste::test
