#include "engine/load/end_tokens.hpp"

#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>

#include "text/end_token_files.hpp"

namespace waste::engine {

std::vector<Token> find_end_tokens(const container::Container& container, std::span<const std::size_t> configured,
                                   std::size_t vocab, const text::Vocabulary* vocabulary) {
  std::set<std::uint64_t> ids(configured.begin(), configured.end());
  const Json outer = container.manifest().config->value("_outer", Json::object());
  for (const auto& named :
       text::listed_end_tokens(outer, (container.directory() / container::manifest_file).string())) {
    if (named.id.value_or(0) > 0) ids.insert(*named.id);  // in WASTE's containers, 0 stands for none
  }
  // By WASTE's format, a config that names none means the third token after a tiktoken vocabulary's ranks.
  const auto ranks = vocabulary != nullptr ? vocabulary->ranks() : std::nullopt;
  if (ranks && ids.lower_bound(vocab) == ids.begin()) ids.insert(*ranks + 2);
  for (const auto& named : text::read_end_tokens(container.directory(), vocabulary)) {
    if (named.id) ids.insert(*named.id);
  }

  std::vector<Token> tokens;
  for (const std::uint64_t id : ids) {
    if (id < vocab) tokens.push_back(static_cast<Token>(id));
  }
  return tokens;
}

}  // namespace waste::engine
