#pragma once

#include <cstddef>
#include <filesystem>
#include <stop_token>

#include "support/bottleneck.hpp"
#include "waste/engine.hpp"

namespace waste::measure {

struct Workload {
  std::size_t prompt_tokens = 64;
  std::size_t tokens = 64;
};

/// Continues a fixed prompt with seeded sampling, so that every run of a model does the same work. The evidence spans
/// generation alone. Throws ErrorCode::cancelled after a stop request.
Evidence run_workload(const Engine& engine, const PipelineOptions& options, Workload workload,
                      const std::stop_token& stop, const Progress& on_token = {});

/// The same in an engine of its own, whose cache starts as any run's does. Throws if nothing could be generated.
Evidence run_trial(const std::filesystem::path& model, const EngineOptions& options, Workload workload,
                   const std::stop_token& stop);

/// Tokens a second.
double generation_rate(const Evidence& run);

}  // namespace waste::measure
