#include "convert/journal.hpp"

#include <nlohmann/json.hpp>
#include <span>

#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

/// Also raise this when an encoder's output changes, so that one container is never the work of two.
constexpr int journal_version = 2;
/// Every conversion that wrote version 1 had these.
constexpr model::Widths first_default_widths{3, 4};

std::uint32_t checksum_of(const Json& state) {
  const std::string text = state.dump(-1, ' ', false, Json::error_handler_t::replace);
  return crc32(std::as_bytes(std::span(text)));
}

}  // namespace

std::string format_journal(const Journal& journal) {
  Json shards = Json::object();
  for (const auto& [file, seen] : journal.shards) {
    shards[file] = {{"bytes", seen.info.bytes}, {"stamp", seen.info.stamp}, {"crc", seen.crc}};
  }
  Json state = {
      {"settings", journal.settings},
      {"layout", journal.layout},
      {"shards", shards},
      {"default_widths", {journal.default_widths.experts, journal.default_widths.trunk}},
      {"origin",
       {{"name", journal.origin.name}, {"revision", journal.origin.revision}, {"commit", journal.origin.commit}}},
      {"replaces", journal.replaces},
      {"steps_done", journal.steps_done},
      {"output_crcs", journal.output_crcs},
      {"trunk", {journal.trunk.squared_error, journal.trunk.squared_norm}},
      {"experts", {journal.experts.squared_error, journal.experts.squared_norm}}};
  if (journal.plain_defaults) state["plain_defaults"] = true;
  if (!journal.unchecked.empty()) state["unchecked"] = journal.unchecked;
  return Json{{"version", journal_version}, {"state", state}, {"crc", checksum_of(state)}}.dump(
             -1, ' ', false, Json::error_handler_t::replace) +
         "\n";
}

Journal parse_journal(std::string_view text, std::string_view source) {
  const Json json = parse_json(text, source);
  try {
    const bool is_first = json.at("version") == 1;
    if (!is_first && json.at("version") != journal_version)
      fail(ErrorCode::unsupported, "{} is from another release", source);
    const Json& state = json.at("state");
    if (json.at("crc") != checksum_of(state)) fail(ErrorCode::bad_file, "{} is damaged", source);
    Journal journal{.settings = state.at("settings"),
                    .layout = state.at("layout"),
                    .default_widths = first_default_widths,
                    .plain_defaults = is_first || state.value("plain_defaults", false),
                    .steps_done = state.at("steps_done"),
                    .trunk = {state.at("trunk").at(0), state.at("trunk").at(1)},
                    .experts = {state.at("experts").at(0), state.at("experts").at(1)}};
    for (const auto& [file, seen] : state.at("shards").items()) {
      journal.shards[file] = {{seen.at("bytes"), seen.at("stamp")}, seen.at("crc")};
    }
    if (is_first) return journal;
    journal.default_widths = {state.at("default_widths").at(0), state.at("default_widths").at(1)};
    journal.origin = {state.at("origin").at("name"), state.at("origin").at("revision"),
                      state.at("origin").at("commit")};
    journal.replaces = state.at("replaces");
    state.at("output_crcs").get_to(journal.output_crcs);
    if (state.contains("unchecked")) state["unchecked"].get_to(journal.unchecked);
    return journal;
  } catch (const Json::exception&) {
    fail(ErrorCode::bad_file, "{} is damaged", source);
  }
}

}  // namespace waste::convert
