#include "support/home.hpp"

#include "io/host.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste {

TEST_CASE("only a ~ that is the whole first part of a path stands for the home") {
  const std::filesystem::path real_home = io::path_in_variable(io::home_variable());
  test::set_variable(io::home_variable(), "/users/é");
  CHECK(expand_home("~").value_or("") == "/users/é");
  CHECK(expand_home("~/a b/c").value_or("") == "/users/é/a b/c");
  for (const char* other : {"", "~other/a", "./~", "a/~/b"}) CHECK_FALSE(expand_home(other).has_value());
  test::set_variable(io::home_variable(), {});
  CHECK_FALSE(expand_home("~/a").has_value());
  test::set_variable(io::home_variable(), real_home);
}

}  // namespace waste
