#include "families/known_models.hpp"

#include <map>
#include <set>

#include "store/prospect.hpp"
#include "tests/store/fixtures.hpp"

namespace waste::test {
namespace {

store::Prospect prospect_of_known(std::string_view name) {
  return store::Prospect::of_model(store::parse_model_name(name).value_or(store::ModelName()), {});
}

}  // namespace

// The counts are those of the publishers' configs, as the conformance case below checks afresh.
TEST_CASE("each known model has its release's number of parameters, and a name and a folder of its own") {
  const std::map<std::string_view, std::uint64_t> parameters{
      {"smollm2-135m", 134'515'008},
      {"granite3.1-1b", 1'334'628'352},
      {"ling-3.0-tiny", 7'893'392'800},
      {"gpt-oss-20b", 20'914'757'184},
      {"gemma4-26b", 25'233'141'790},
      {"glm-4.7-flash", 29'943'393'920},
      {"qwen3-30b", 30'532'122'624},
      {"qwen3.5-35b", 34'660'610'688},
      {"qwen3.6-35b", 34'660'610'688},
      {"mixtral-8x7b", 46'702'792'704},
      {"kimi-linear-48b", 49'122'681'728},
      {"qwen3-next-80b", 79'674'391'296},
      {"glm-4.5-air", 106'852'251'264},
      {"gpt-oss-120b", 116'829'156'672},
      {"qwen3.5-122b", 122'111'526'912},
      {"minimax-m2.7", 228'689'764'864},
      {"qwen3-235b", 235'093'634'560},
      {"qwen3.5-397b", 396'346'350'336},
      {"qwen3-coder-480b", 480'154'875'392},
      {"deepseek-r1", 671'026'419'200},
      {"deepseek-v3.1", 671'026'419'200},
      {"kimi-k2", 1'026'408'232'448},
      {"kimi-k2.5", 1'026'408'232'448},
      {"kimi-k3", 2'779'484'476'000},
      {"qwen3.8-flash-next", 176'943'899'520},
      {"deepseek-v4-flash", 284'334'567'511},
      {"mimo-v2.6-flash", 308'778'780'864},
      {"glm-5.3-flash", 313'326'811'966},
      {"minimax-m3", 426'174'572'928},
      {"deepseek-v3.2", 671'877'944'064},
      {"glm-5.2", 743'377'019'904},
      {"deepseek-v4-pro", 1'572'999'528'803},
  };
  std::set<std::string> folders;
  std::uint64_t previous = 0;
  for (const families::KnownModel& known : families::known_models()) {
    CAPTURE(known.name);
    const std::uint64_t count = prospect_of_known(known.name).info().params_total;
    CHECK(count == parameters.at(known.name));
    CHECK(count >= std::exchange(previous, count));
    const std::string folder = store::parse_model_name(known.name).value_or(store::ModelName()).folder;
    CHECK(folders.insert(folder).second);
    CHECK(store::model_in_folder(folder).value_or(store::ModelName()).name == known.name);
  }
}

TEST_CASE("each known model is planned as its publisher's config is", "[conformance]") {
  const std::map<std::string_view, std::string> other_files{
      {"ling-3.0-tiny", "families/configs/Ling-3.0-tiny.mlx-4bit"},
      {"gemma4-26b", "families/configs/gemma-4-26B-A4B"},
      {"mixtral-8x7b", "families/configs/Mixtral-8x7B-v0.1"},
      {"glm-4.5-air", "families/configs/GLM-4.5-Air.printed"},
      {"minimax-m3", "families/configs/MiniMax-M3.flattened"},
      {"kimi-linear-48b", "configs/kimi-linear-48b"},
      {"kimi-k3", "configs/kimi-k3"}};
  for (const families::KnownModel& known : families::known_models()) {
    if (known.in_quickstart || known.name == "glm-5.3-flash") continue;  // the conformance data lacks their configs
    CAPTURE(known.name);
    const std::string file =
        other_files.contains(known.name)
            ? other_files.at(known.name)
            : fmt::format("families/configs/{}", known.repository.substr(known.repository.find('/') + 1));
    const store::Prospect published = store::Prospect::of_path(conformance_dir() / ".." / (file + ".json"), {});
    const store::Prospect listed = prospect_of_known(known.name);
    CHECK(listed.info().architecture == published.info().architecture);
    CHECK(listed.info().params_total == published.info().params_total);
    CHECK(listed.info().params_active == published.info().params_active);
    CHECK(listed.info().trained_context == published.info().trained_context);
    CHECK(listed.container_bytes() == published.container_bytes());
    if (published.obstacle().empty()) CHECK(listed.download_bytes() == published.download_bytes());
    const EngineOptions options{.budget_bytes = 64 * gib, .context = 32768};
    CHECK(listed.plan(options).floor_bytes == published.plan(options).floor_bytes);
    CHECK(listed.plan(options).state_bytes == published.plan(options).state_bytes);
    CHECK(listed.plan(options).token_expert_bytes == published.plan(options).token_expert_bytes);
  }
}

TEST_CASE("the download's size is that of the checkpoint's tensors") {
  const FakeCheckpoint checkpoint = GENERATE(small_granite(), small_llama());
  const TempDir directory;
  checkpoint.write(directory.path());
  std::uint64_t bytes = 0;
  for (const auto& tensor : checkpoint.tensors) bytes += tensor.second.bytes();
  constexpr std::uint64_t wider_norm_bytes = 128;  // no config tells that the last norm is in F32
  CHECK(store::Prospect::of_path(directory.path(), {}).download_bytes() == bytes - wider_norm_bytes);
  // The MXFP4 release's tensors, with the vision tower that is not counted here.
  CHECK(static_cast<double>(prospect_of_known("kimi-k3").download_bytes()) ==
        Approx(1'560'860'324'864.0).epsilon(1e-3));
}

TEST_CASE("models marks what fits, with no network") {
  const Newcomer user;
  copy_container(shared_model(), user.store.directory() / "SmolLM2-135M-Instruct.waste");
  const nlohmann::json listed = user.json({"models", "--budget", "700M", "--no-estimate"})["models"];
  REQUIRE(listed.size() == families::known_models().size());
  CHECK(listed.front()["stored"] == true);
  CHECK(listed.front()["fits"] == true);
  CHECK(listed.back()["fits_memory"] == false);
  const nlohmann::json planned = user.json({"plan", listed[1]["name"], "--budget", "700M", "--no-estimate"});
  for (const char* key : {"download_bytes", "container_bytes", "floor_bytes"}) CHECK(listed[1][key] == planned[key]);
  CHECK(user.hub.requests().empty());
}

}  // namespace waste::test
