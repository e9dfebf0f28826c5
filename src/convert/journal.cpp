#include "convert/journal.hpp"

#include <nlohmann/json.hpp>
#include <span>

#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

/// Also raise this when an encoder's output changes, so that one container is never the work of two.
constexpr int journal_version = 1;

std::uint32_t checksum_of(const Json& state) {
  const std::string text = state.dump();
  return crc32(std::as_bytes(std::span(text)));
}

}  // namespace

std::string format_journal(const Journal& journal) {
  Json shards = Json::object();
  for (const auto& [file, seen] : journal.shards) {
    shards[file] = {{"bytes", seen.info.bytes}, {"stamp", seen.info.stamp}, {"crc", seen.crc}};
  }
  const Json state = {{"settings", journal.settings},
                      {"layout", journal.layout},
                      {"shards", shards},
                      {"steps_done", journal.steps_done},
                      {"trunk", {journal.trunk.squared_error, journal.trunk.squared_norm}},
                      {"experts", {journal.experts.squared_error, journal.experts.squared_norm}}};
  return Json{{"version", journal_version}, {"state", state}, {"crc", checksum_of(state)}}.dump(1) + "\n";
}

Journal parse_journal(std::string_view text, std::string_view source) {
  const Json json = parse_json(text, source);
  try {
    if (json.at("version") != journal_version) fail(ErrorCode::unsupported, "{} is from another release", source);
    const Json& state = json.at("state");
    if (json.at("crc") != checksum_of(state)) fail(ErrorCode::bad_file, "{} is damaged", source);
    Journal journal{.settings = state.at("settings"),
                    .layout = state.at("layout"),
                    .steps_done = state.at("steps_done"),
                    .trunk = {state.at("trunk").at(0), state.at("trunk").at(1)},
                    .experts = {state.at("experts").at(0), state.at("experts").at(1)}};
    for (const auto& [file, seen] : state.at("shards").items()) {
      journal.shards[file] = {{seen.at("bytes"), seen.at("stamp")}, seen.at("crc")};
    }
    return journal;
  } catch (const Json::exception&) {
    fail(ErrorCode::bad_file, "{} is damaged", source);
  }
}

}  // namespace waste::convert
