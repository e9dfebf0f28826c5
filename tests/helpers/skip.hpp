#pragma once

#include <string_view>

namespace waste::test {

/// Reports that the running case cannot run here; return from it next. Its tag must be among the MAY_SKIP of its
/// waste_test(), which makes it a test of its own that ctest shows as skipped. Catch2 v2 has no SKIP().
void skip(std::string_view reason);

}  // namespace waste::test
