#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/command.hpp"
#include "tests/helpers/tiny_models.hpp"

namespace waste::test {

using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A container that no test changes. Its tokens are bytes.
inline std::string shared_model() {
  static const TinyModel model;
  return model.path();
}

/// The standard output of a command that must succeed.
inline std::string output_of(const Arguments& arguments, std::string_view input = "", const Launch& launch = {}) {
  const Outcome outcome = waste_pipe(arguments, input, launch);
  CAPTURE(arguments, outcome.err);
  REQUIRE(outcome.code == 0);
  return outcome.out;
}

inline nlohmann::json json_of(const Arguments& arguments) {
  const std::string out = output_of(arguments + Arguments{"--json"});
  CHECK(out.find('\n') == out.size() - 1);
  return nlohmann::json::parse(out);
}

inline nlohmann::json json_file(const std::filesystem::path& file) { return nlohmann::json::parse(read_bytes(file)); }

/// What --stats-json says of a command that must succeed.
inline nlohmann::json stats_of(const Arguments& arguments, std::string_view input = "", const Launch& launch = {}) {
  const TempDir dir;
  output_of(arguments + Arguments{"--stats-json", dir / "stats.json"}, input, launch);
  return json_file(dir / "stats.json");
}

inline void check_refused(const Arguments& arguments, int code, const std::string& cause) {
  const Outcome outcome = waste_pipe(arguments.empty() ? arguments : arguments + Arguments{"-q"});
  CAPTURE(arguments, outcome.err);
  CHECK(outcome.code == code);
  CHECK(outcome.err.starts_with("waste-pipe: "));
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  CHECK_THAT(outcome.err, mentions(cause));
}

}  // namespace waste::test
