#include "text/published_sampling.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/json.hpp"
#include "support/sizes.hpp"
#include "text/sampler.hpp"

namespace waste::text {

Sampling read_published_sampling(const std::filesystem::path& container) {
  const std::filesystem::path file = container / "generation_config.json";
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return {};
  const Json settings = read_json_file(file, 16 * mib);
  if (!settings.is_object()) fail(ErrorCode::bad_file, "{} is not a JSON object", file.string());

  const auto number = [&](const char* key, float otherwise) {
    const Json value = settings.value(key, Json());
    if (value.is_null()) return otherwise;
    if (!value.is_number()) fail(ErrorCode::bad_file, "{}: {} must be a number", file.string(), key);
    return static_cast<float>(std::clamp(value.get<double>(), -1e18, 1e18));
  };
  const Json samples = settings.value("do_sample", Json());
  if (!samples.is_null() && !samples.is_boolean()) {
    fail(ErrorCode::bad_file, "{}: do_sample must be true or false", file.string());
  }

  GenerateOptions given;
  given.top_k = static_cast<std::size_t>(std::max(number("top_k", 0), 0.F));  // -1 is also written for off
  given.top_p = number("top_p", 1);
  given.min_p = number("min_p", 0);
  given.repetition_penalty = number("repetition_penalty", 1);
  given.presence_penalty = number("presence_penalty", 0);
  given.frequency_penalty = number("frequency_penalty", 0);
  // Publishers who write for servers leave do_sample out, and those who write for transformers a temperature of 1.
  const bool implies_sampling = samples == Json(true) || given.top_k > 0 || given.top_p < 1 || given.min_p > 0;
  given.temperature = samples == Json(false) ? 0 : number("temperature", implies_sampling ? 1 : 0);
  try {
    return resolve_sampling(given, {});
  } catch (const Error& error) {
    fail(ErrorCode::bad_file, "{}: {}", file.string(), error.what());
  }
}

}  // namespace waste::text
