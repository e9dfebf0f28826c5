#include "kernels/isa.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "kernels/simd/neon/extensions.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/skip.hpp"

using namespace waste::kernels;

TEST_CASE("the supported instruction sets start with portable and are ordered") {
  const auto isas = supported_isas();
  REQUIRE(isas.front() == Isa::portable);
  CHECK(std::is_sorted(isas.begin(), isas.end()));
}

// Otherwise a run under an emulator could pass by testing the portable kernels alone.
TEST_CASE("detection finds the instruction sets that WASTE_EXPECTED_ISAS lists", "[isas]") {
  std::string found;
  for (const Isa isa : supported_isas()) found.append(found.empty() ? "" : " ").append(isa_name(isa));
  if (has_neon_dot_product()) found += " dotprod";
#ifdef __aarch64__
  if (neon::has_fast_i8mm()) found += " i8mm";
#endif
  const char* expected = std::getenv("WASTE_EXPECTED_ISAS");
  if (expected == nullptr) return waste::test::skip("WASTE_EXPECTED_ISAS is not set; only these are tested: " + found);
  CHECK(found == expected);
}
