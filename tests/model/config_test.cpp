#include "model/config.hpp"

#include <nlohmann/json.hpp>

#include "tests/helpers/catch.hpp"

namespace waste::model {

TEST_CASE("a config records what was read, through its copies and children too") {
  const Json json = Json::parse(R"({"a": 1, "b": 2, "c": null, "d": {"e": true, "f": 3}, "g": 4})");
  const Config config(json, "config.json");
  CHECK(config.has("b"));
  CHECK(Config(config).count("a", 0) == 1);
  CHECK(config.child("d").flag("e"));
  config.ignore({"g"});
  CHECK(config.unread() == std::vector<std::string>{"b"});
  CHECK(config.child("d").unread() == std::vector<std::string>{"f"});
}

}  // namespace waste::model
