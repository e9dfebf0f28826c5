#include "convert/synth/tokenizer_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "support/base64.hpp"
#include "support/files.hpp"
#include "support/sizes.hpp"
#include "text/vocabulary.hpp"

namespace waste::synth {
namespace {

constexpr std::size_t byte_values = 256;

}  // namespace

TokenizerFiles byte_tokenizer(std::size_t vocab, const std::vector<std::string>& markers) {
  constexpr std::size_t control_ids = 256;
  constexpr std::size_t most_ranks = std::size_t{1} << 19;
  if (vocab < byte_values) return {};
  const std::size_t ranks = std::clamp(vocab - control_ids, byte_values, most_ranks);
  std::string rank_lines;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::string token = rank < byte_values ? std::string(1, static_cast<char>(rank)) : fmt::format(" w{}", rank);
    rank_lines += fmt::format("{} {}\n", encode_base64(token), rank);
  }
  std::string specials;
  std::size_t id = ranks;
  for (const std::string_view marker : markers) {
    if (id == vocab) break;
    specials += fmt::format(R"({}{{"id": {}, "text": "{}"}})", specials.empty() ? "" : ",\n ", id++, marker);
  }
  return {{"tokenizer.model", rank_lines}, {"specials.json", fmt::format("[{}]\n", specials)}};
}

TokenizerFiles read_tokenizer(const std::filesystem::path& directory) {
  text::Vocabulary::load(directory);
  TokenizerFiles files;
  const std::string vocabulary = text::vocabulary_file(directory)->filename().string();
  for (const char* name :
       {vocabulary.c_str(), "specials.json", "tokenizer_config.json", "chat.json", "chat_template.jinja"}) {
    std::error_code ignored;
    if (std::filesystem::exists(directory / name, ignored)) files[name] = read_file(directory / name, 64 * mib);
  }
  return files;
}

}  // namespace waste::synth
