#pragma once

#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "engine/errors.hpp"
#include "engine/session/generation.hpp"
#include "support/sizes.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/fake_disk.hpp"
#include "tests/helpers/thread_executor.hpp"
#include "tests/helpers/tiny_models.hpp"
#include "waste/engine.hpp"

namespace waste::test {

using Logits = std::vector<float>;

inline Prompt random_prompt(std::size_t length, unsigned seed = 1) {
  std::mt19937 random(seed);
  Prompt prompt;
  while (prompt.tokens.size() < length) prompt.tokens.push_back(static_cast<Token>(random() % 256));
  return prompt;
}

inline EngineOptions small_options() { return {.budget_bytes = 256 * mib, .context = 256}; }
inline GenerateOptions exactly(std::size_t tokens) { return {.max_tokens = tokens, .ignore_end_token = true}; }
inline Logits copy_of(std::span<const float> logits) { return {logits.begin(), logits.end()}; }

inline Logits read_floats(const std::filesystem::path& file) {
  const std::string bytes = read_bytes(file);
  Logits values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

inline Logits logits_after(Session& session, const Prompt& prompt) {
  session.prefill(prompt);
  return copy_of(session.logits());
}

inline Logits fresh_logits(const std::filesystem::path& model, const Prompt& prompt,
                           const EngineOptions& options = small_options()) {
  Session session{Engine(model, options)};
  return logits_after(session, prompt);
}

inline double relative_error(std::span<const float> got, std::span<const float> expected) {
  REQUIRE(got.size() == expected.size());
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(got[i] - expected[i], 2);
    norm += std::pow(expected[i], 2);
  }
  return std::sqrt(error / norm);
}

/// The Error that `body` throws, after the translation that the public API makes.
template <class Body>
std::optional<Error> error_from(const Body& body) {
  try {
    engine::translating_errors(body);
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

template <class Body>
void check_refusal(const Body& body, ErrorCode code, const std::string& words) {
  const std::optional<Error> error = error_from(body);
  REQUIRE(error.has_value());
  CHECK(error->code() == code);
  CHECK_THAT(error->what(), mentions(words));
}

/// An engine on a fake disk and plain threads.
struct Rig {
  Rig(const std::filesystem::path& model, EngineOptions options, std::size_t threads = 2,
      engine::Environment environment = {}) {
    options.pipeline.threads = threads;
    environment.runtime = {disk, std::make_shared<ThreadExecutor>(threads)};
    core = std::make_shared<engine::Core>(model, options, std::stop_token{}, environment);
    sequence.emplace(core);
  }

  /// The logits behind each token of a greedy reply.
  Logits reply(const Prompt& prompt, std::size_t tokens) {
    Logits all;
    sequence->prefill(prompt, {}, {});
    engine::generate(*sequence, exactly(tokens),
                     [&](const Piece& piece) { all.insert(all.end(), piece.logits.begin(), piece.logits.end()); }, {});
    return all;
  }

  std::shared_ptr<FakeDisk> disk = std::make_shared<FakeDisk>();
  std::shared_ptr<engine::Core> core;
  std::optional<engine::Sequence> sequence;
};

}  // namespace waste::test
