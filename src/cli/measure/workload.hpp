#pragma once

#include <cstddef>
#include <cstdint>
#include <stop_token>

#include "waste/engine.hpp"

namespace waste::measure {

struct Workload {
  std::size_t prompt_tokens = 64;
  std::size_t tokens = 64;
};

/// Generation alone, without the prompt.
struct Decoding {
  std::uint64_t tokens = 0;
  double seconds = 0;
  double io_wait_s = 0;
  std::uint64_t bytes_read = 0;

  double tokens_per_s() const { return seconds > 0 ? static_cast<double>(tokens) / seconds : 0; }
};

/// Continues a fixed prompt with seeded sampling, so that every run of a model does the same work.
/// Throws ErrorCode::cancelled after a stop request.
Decoding run_workload(const Engine& engine, Workload workload, const std::stop_token& stop,
                      const Progress& on_token = {});

}  // namespace waste::measure
