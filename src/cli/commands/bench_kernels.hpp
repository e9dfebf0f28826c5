#pragma once

#include "cli/terminal/console.hpp"
#include "cli/terminal/interrupt.hpp"
#include "waste/model.hpp"

namespace waste::cli {

/// `bench --kernels`: the rate of each kernel by itself, on weights of noise.
void bench_kernels(const EngineOptions& options, bool as_json, const Interrupt& interrupt, Console& console);

}  // namespace waste::cli
