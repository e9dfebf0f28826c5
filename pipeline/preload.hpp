#pragma once

#include <cstdint>
#include <span>

#include "pipeline/dispatcher.hpp"
#include "pipeline/executor.hpp"
#include "pipeline/expert_cache.hpp"

namespace waste::pipeline {

/// Pipeline::preload(). No other read of an expert may be in flight, and the monitor must not be locked.
void preload_experts(const Experts& experts, std::span<const ExpertId> wanted, ExpertCache& cache,
                     Dispatcher& dispatcher, Executor& executor,
                     FunctionRef<void(std::uint64_t, std::uint64_t)> progress);

}  // namespace waste::pipeline
