// The configs that the families' publishers released.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "families/known_models.hpp"
#include "support/sizes.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "waste/model.hpp"

namespace waste::test {
namespace {

std::filesystem::path published_config(const std::string& name) {
  return conformance_dir() / ".." / "families" / "configs" / (name + ".json");
}

}  // namespace

TEST_CASE("each published config can be planned, and has as many parameters as its publisher says", "[conformance]") {
  const auto [name, billions, in_transformers] = GENERATE(table<std::string, double, std::uint64_t>({
      {"DeepSeek-R1", 671, 671'026'419'200},
      {"DeepSeek-V3", 671, 671'026'419'200},
      {"DeepSeek-V3.1", 671, 671'026'419'200},
      {"DeepSeek-V3.2", 671, 671'877'944'064},
      {"DeepSeek-V4-Flash", 284, 284'334'567'511},
      {"DeepSeek-V4-Pro", 1573, 1'572'999'528'803},  // published as 1.6T
      {"GLM-4.5-Air.printed", 106, 106'852'251'264},
      {"GLM-4.7-Flash", 30, 29'943'393'920},
      {"GLM-5", 744, 743'911'218'432},
      {"GLM-5.1", 744, 743'911'218'432},
      {"GLM-5.2", 744, 743'377'019'904},
      {"GLM-5.2-FP8", 744, 743'377'019'904},
      {"Kimi-K2-Instruct", 1040, 1'026'408'232'448},
      {"Kimi-K2.5", 1040, 1'026'408'232'448},
      {"Kimi-K2.6-NVFP4", 1040, 1'026'408'232'448},
      {"Ling-3.0-tiny.mlx-4bit", 7.9, 7'893'392'800},
      {"MiMo-V2-Flash", 309, 308'778'780'864},
      {"MiMo-V2.6-Flash-MOPD", 309, 308'778'780'864},  // transformers counts it as V2-Flash, whose sizes it has
      {"MiniMax-M2", 230, 228'689'764'864},
      {"MiniMax-M2.5", 230, 228'689'764'864},
      {"MiniMax-M2.7", 230, 228'689'764'864},
      {"MiniMax-M3.flattened", 428, 426'174'572'928},
      {"Mixtral-8x22B-v0.1", 141, 140'620'634'112},
      {"Mixtral-8x7B-v0.1", 46.7, 46'702'792'704},
      {"Qwen3-235B-A22B", 235, 235'093'634'560},
      {"Qwen3-30B-A3B", 30.5, 30'532'122'624},
      {"Qwen3-30B-A3B-FP8", 30.5, 30'532'122'624},
      {"Qwen3-Coder-480B-A35B-Instruct", 480, 480'154'875'392},
      {"Qwen3-Next-80B-A3B-Thinking", 80, 79'674'391'296},
      {"Qwen3.5-122B-A10B", 122, 122'111'526'912},
      {"Qwen3.5-35B-A3B", 35, 34'660'610'688},
      {"Qwen3.5-397B-A17B", 397, 396'346'350'336},
      {"Qwen3.6-35B-A3B", 35, 34'660'610'688},
      {"Qwen3.8-Flash-Next", 125 + 51, 176'943'899'520},  // without the 35 integers of its hash
      {"gemma-4-26B-A4B", 25.2, 25'233'141'790},
      {"gpt-oss-120b", 116.8, 116'829'156'672},
      {"gpt-oss-20b", 20.9, 20'914'757'184},
  }));
  const std::filesystem::path config = published_config(name);
  CAPTURE(config);
  CHECK(describe(config).params_total == in_transformers);
  // Publishers round, and some count layers that only draft.
  CHECK(std::abs(static_cast<double>(describe(config).params_total) / 1e9 / billions - 1) < 0.015);
  const MemoryPlan planned = plan(config);
  CHECK(planned.floor_bytes < planned.resident_floor_bytes);
}

TEST_CASE("GLM-5.3-Flash has the parameters of transformers' model, and runs in 2 GiB") {
  const auto known = std::ranges::find(families::known_models(), "glm-5.3-flash", &families::KnownModel::name);
  REQUIRE(known != families::known_models().end());
  const TempDir directory;
  write_bytes(directory / "config.json", known->shapes().dump());
  CHECK(describe(directory / "config.json").params_total == 313'326'811'966);
  CHECK(plan(directory / "config.json").floor_bytes < 2 * gib);
}

}  // namespace waste::test
