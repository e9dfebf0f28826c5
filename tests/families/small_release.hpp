#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "support/json.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {

/// A family's small config as its publisher would write it, with room for the bytes' tokens, and with `patch` merged
/// into its text model's.
inline std::string small_release(const std::string& family, std::string_view patch = "{}") {
  Json config = Json::parse(read_bytes(data_dir() / "families" / family / "published-config.json"));
  Json& text = config.contains("text_config") ? config["text_config"] : config;
  text.update({{"vocab_size", 272}, {"eos_token_id", 258}});
  text.merge_patch(Json::parse(patch));
  return config.dump();
}

}  // namespace waste::test
