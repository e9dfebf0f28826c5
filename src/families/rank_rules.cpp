#include "families/rank_rules.hpp"

#include "container/waste_models.hpp"
#include "support/fail.hpp"

namespace waste::families {
namespace {

constexpr text::RankRules glm_rank_rules{
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)"};
constexpr text::RankRules qwen_rank_rules{
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)",
    true};

}  // namespace

const text::RankRules* rank_rules(const std::filesystem::path& container, const container::Manifest& manifest) {
  using container::RankedTokenizer;
  const std::optional<std::filesystem::path> file = text::vocabulary_file(container);
  if (!file || file->extension() == ".json") return nullptr;
  const RankedTokenizer kind = container::ranked_tokenizer(manifest);
  if (kind == RankedTokenizer::unknown) {
    fail(ErrorCode::unsupported,
         "{} does not say how {} cuts text into words; put the model's tokenizer.json in its place", file->string(),
         manifest.architecture);
  }
  if (kind == RankedTokenizer::kimi) return nullptr;
  return kind == RankedTokenizer::glm ? &glm_rank_rules : &qwen_rank_rules;
}

}  // namespace waste::families
