#define CATCH_CONFIG_RUNNER
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/helpers/skip.hpp"
#if WASTE_CATCH_VERSION >= 3
#include <catch2/catch_session.hpp>
#endif

namespace {

bool any_skipped = false;

/// So that neither a test nor a program that it starts meets the user's store, settings or caches.
void use_home(const std::filesystem::path& home) {
  for (const char* variable : {"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"}) {
    waste::test::set_variable(variable, home);
  }
  for (const char* variable : {"WASTE_STORE", "WASTE_SETTINGS"}) waste::test::set_variable(variable, {});
}

}  // namespace

void waste::test::skip(std::string_view reason) {
  std::printf("skipped: %.*s\n", static_cast<int>(reason.size()), reason.data());
  any_skipped = true;
}

int main(int argc, char** argv) try {
  constexpr int skipped = 77;
  if (argc > 1 && std::string_view(argv[1]) == "[conformance]" && std::getenv("WASTE_CONFORMANCE_DIR") == nullptr) {
    std::puts("skipped: WASTE_CONFORMANCE_DIR is not set");
    return skipped;
  }
  const waste::test::TempDir home;
  use_home(home.path());
  const int result = Catch::Session().run(argc, argv);
  const bool one_tag = argc > 1 && argv[1][0] == '[';
  return result == 0 && any_skipped && one_tag ? skipped : result;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
