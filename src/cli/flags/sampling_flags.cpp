#include "cli/flags/sampling_flags.hpp"

#include <fmt/format.h>

#include <limits>
#include <string>
#include <string_view>

namespace waste::cli {
namespace {

LogitBias parse_logit_bias(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == text.npos) throw UsageError("expected ID=BIAS, such as 1234=-5 or 1234=-inf; tokenize shows the ids");
  const auto token = static_cast<Token>(parse_count(text.substr(0, equals), 0, std::numeric_limits<Token>::max()));
  std::string_view bias = text.substr(equals + 1);
  if (bias == "-inf") return {token, -std::numeric_limits<float>::infinity()};
  if (bias.starts_with('+')) bias.remove_prefix(1);
  return {token, static_cast<float>(parse_number(bias, -1000, 1000))};
}

}  // namespace

void declare_sampling(Flags& flags, GenerateOptions& options) {
  const auto add_setting = [&](const char* name, const char* help, float& target, double least, double most) {
    flags.add(name, "F", fmt::format("{} (default: the model's)", help),
              [&target, least, most](const std::string& text) {
                target = static_cast<float>(parse_number(text, least, most));
              });
  };
  add_setting("--temp", "Temperature; 0 is greedy", options.temperature, 0, 1000);
  flags.add("--top-k", "N", "Sample from this many tokens at most; 0 is off (default: the model's)",
            [&options](const std::string& text) { options.top_k = parse_count(text, 0, Flags::largest_count); });
  add_setting("--top-p", "Sample from the fewest tokens with this much probability", options.top_p, 1e-9, 1);
  add_setting("--min-p", "Drop tokens less likely than this share of the likeliest", options.min_p, 0, 1);
  add_setting("--repeat-penalty", "Divide the logits of tokens in the prompt or the reply by this; 1 is off",
              options.repetition_penalty, 0.01, 100);
  flags.add("--repeat-last-n", "N", "How many of the last tokens that counts (default: 0, for all)",
            [&options](const std::string& text) { options.repetition_window = parse_count(text); });
  add_setting("--presence-penalty", "Take this from the logits of tokens in the reply", options.presence_penalty, -100,
              100);
  add_setting("--frequency-penalty", "The same, once for each time that they came", options.frequency_penalty, -100,
              100);
  flags.add("--logit-bias", "ID=BIAS", "Add to a token's logit, or ban it with -inf; repeatable",
            [&options](const std::string& text) { options.logit_bias.push_back(parse_logit_bias(text)); });
  flags.add("--think-budget", "N", "Close the reasoning after this many tokens (default: no limit)",
            [&options](const std::string& text) { options.max_reasoning_tokens = parse_count(text); });
}

}  // namespace waste::cli
