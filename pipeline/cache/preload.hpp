#pragma once

#include <cstdint>
#include <span>

#include "pipeline/cache/expert_cache.hpp"
#include "pipeline/executor/executor.hpp"
#include "pipeline/fetch/dispatcher.hpp"

namespace waste::pipeline {

/// Pipeline::preload(). No other read of an expert may be in flight, and the monitor must not be locked.
void preload_experts(const Experts& experts, std::span<const ExpertId> wanted, ExpertCache& cache,
                     Dispatcher& dispatcher, Executor& executor,
                     FunctionRef<void(std::uint64_t, std::uint64_t)> progress);

}  // namespace waste::pipeline
