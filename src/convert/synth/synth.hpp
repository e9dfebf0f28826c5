#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <stop_token>
#include <string_view>

#include "container/manifest.hpp"
#include "model/container_spec.hpp"
#include "waste/model.hpp"

namespace waste::synth {

struct SynthOptions {
  kernels::ExpertFormat format = kernels::ExpertFormat::nibble(model::default_expert_bits);
  std::size_t trunk_bits = model::default_trunk_bits;
  bool as_published = false;  ///< in place of `format`, the one that the config states
  std::uint64_t seed = 0;
  /// A directory whose tokenizer and chat files are copied. If empty, a token is a byte; see byte_tokenizer().
  std::filesystem::path tokenizer;

  Progress on_progress;  ///< in bytes
  std::stop_token stop;
};

/// Writes the text model of a published config, named `source` in errors, with seeded noise for weights, scaled so that
/// activations stay near 1 at any depth. `directory` must be new or empty, and a failure or a stop leaves it as it was.
/// Returns the container's layout.
container::Manifest synthesise(std::string_view config_json, std::string_view source,
                               const std::filesystem::path& directory, const SynthOptions& options = {});

}  // namespace waste::synth
