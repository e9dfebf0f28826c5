#pragma once

#include <memory>

#include "pipeline/executor/executor.hpp"
#include "pipeline/trace/tracer.hpp"

namespace waste::pipeline {

/// Records each region of several tasks as a span named "parallel" on the first worker's track. What a step spends
/// outside those is what only one thread can do. `tracer` must outlive the regions.
std::shared_ptr<Executor> trace_regions(std::shared_ptr<Executor> executor, Tracer& tracer);

}  // namespace waste::pipeline
