#define CATCH_CONFIG_RUNNER
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/helpers/catch.hpp"
#if WASTE_CATCH_VERSION >= 3
#include <catch2/catch_session.hpp>
#endif

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  if (argc > 1 && std::string_view(argv[1]) == "[conformance]" && std::getenv("WASTE_CONFORMANCE_DIR") == nullptr) {
    std::puts("skipped: WASTE_CONFORMANCE_DIR is not set");
    return skipped;
  }
  return Catch::Session().run(argc, argv);
}
