// tokenizer.model and specials.json, the vocabulary of the Kimi models and of every container that WASTE makes.

#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "support/base64.hpp"
#include "support/fail.hpp"
#include "support/json.hpp"
#include "text/bpe_model.hpp"
#include "text/pattern.hpp"
#include "text/vocabulary.hpp"

namespace waste::text {
namespace {

/// The ids after the last rank are control tokens, named or not.
constexpr std::size_t reserved_ids = 256;

/// The published pattern, respelled: PCRE2 has no class intersection, its \p{Han} takes in CJK punctuation, and its \s
/// takes in U+180E.
/// A rank file names no pattern. Without RankRules it means this one, which is Kimi's.
std::string rank_file_pattern() {
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string upper = R"([^\p{sc=Han}\p{Ll}\p{N}\p{P}\p{S}\p{Z}\p{C}])";
  const std::string lower = R"([^\p{sc=Han}\p{Lu}\p{Lt}\p{N}\p{P}\p{S}\p{Z}\p{C}])";
  const std::string contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?";
  return R"(\p{sc=Han}+|)" + lead + upper + "*" + lower + "+" + contraction + "|" +  //
         lead + upper + "+" + lower + "*" + contraction +
         R"(|\p{N}{1,3}| ?[^\p{White_Space}\p{L}\p{N}]+[\r\n]*)"
         R"(|\p{White_Space}*[\r\n]+|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";
}

/// False if the line is not base64, a space and a rank that is new.
bool add_rank(std::string_view line, TokenTable& tokens) {
  const std::size_t space = line.find(' ');
  if (space == std::string_view::npos) return false;
  const auto bytes = decode_base64(line.substr(0, space));
  std::size_t rank = 0;
  const auto [end, error] = std::from_chars(line.data() + space + 1, line.data() + line.size(), rank);
  if (!bytes || bytes->empty() || error != std::errc() || end != line.data() + line.size()) return false;
  if (rank >= max_tokens - reserved_ids || !tokens.bytes(rank).empty()) return false;
  tokens.set(rank, *bytes);
  return true;
}

TokenTable parse_ranks(std::string_view text, const std::string& source) {
  TokenTable tokens;
  std::size_t count = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) continue;
    if (!add_rank(line, tokens)) {
      fail(ErrorCode::bad_file, "{} is not a tiktoken vocabulary: line {} is not a token and a new rank", source,
           number);
    }
    ++count;
  }
  if (count != tokens.size()) fail(ErrorCode::bad_file, "{} has {} of {} ranks", source, count, tokens.size());
  tokens.index();
  return tokens;
}

std::map<std::size_t, std::string> parse_specials(std::string_view text, std::size_t ranks, const std::string& source) {
  std::map<std::size_t, std::string> spellings;
  if (text.empty()) return spellings;
  const Json entries = parse_json(text, source);
  if (!entries.is_array()) fail(ErrorCode::bad_file, "{} is not an array", source);
  for (const Json& entry : entries) {
    const auto id = entry.find("id");
    const auto spelling = entry.find("text");
    if (id == entry.end() || !id->is_number_unsigned() || spelling == entry.end() || !spelling->is_string() ||
        spelling->get_ref<const std::string&>().empty()) {
      fail(ErrorCode::bad_file, "{} has an entry without an id and a text", source);
    }
    const auto value = id->get<std::size_t>();
    if (value < ranks) fail(ErrorCode::bad_file, "{} names id {}, which is an ordinary token", source, value);
    spellings[value] = spelling->get<std::string>();
  }
  return spellings;
}

}  // namespace

BpeModel parse_tiktoken(std::string_view ranks, std::string_view specials, const std::filesystem::path& ranks_file,
                        const RankRules* rules) {
  BpeModel model{.tokens = parse_ranks(ranks, ranks_file.string()),
                 .cuts_long_runs = rules == nullptr,
                 .takes_whole_pieces = true};
  model.pre_tokenisers.emplace_back(
      Splitter(rules != nullptr ? translate_pattern(rules->pattern) : rank_file_pattern()));
  if (rules != nullptr && rules->composes) model.normaliser.steps.emplace_back();
  for (int value = 0; value < 256; ++value) {
    const auto byte = static_cast<char>(value);
    const auto token = model.tokens.find({&byte, 1});
    if (!token) fail(ErrorCode::bad_file, "{} has no token for the byte {:#04x}", ranks_file.string(), value);
    model.byte_tokens[value] = *token;
  }

  const std::size_t first = model.tokens.size();
  model.ranks = first;
  auto spellings = parse_specials(specials, first, (ranks_file.parent_path() / "specials.json").string());
  if (!spellings.empty() && spellings.rbegin()->first >= first + reserved_ids) {
    fail(ErrorCode::bad_file, "{} has {} ranks, too few for id {} of specials.json; the copy is incomplete",
         ranks_file.string(), first, spellings.rbegin()->first);
  }
  const std::size_t named_end = spellings.empty() ? first : spellings.rbegin()->first + 1;
  for (std::size_t id = first; id < (rules != nullptr ? named_end : first + reserved_ids); ++id) {
    const auto& spelling = spellings.try_emplace(id, fmt::format("<|reserved_token_{}|>", id)).first->second;
    model.tokens.set(id, spelling);
    model.controls.add(spelling, {static_cast<Token>(id)});
  }
  model.added = model.controls;
  return model;
}

}  // namespace waste::text
