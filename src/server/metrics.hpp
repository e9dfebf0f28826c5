#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "waste/stats.hpp"

namespace waste::server {

struct ServerCounts {
  std::map<int, std::uint64_t> replies;  ///< by HTTP status
  std::uint64_t disconnects = 0;
  std::size_t running = 0;
  std::size_t waiting = 0;
  std::uint64_t body_bytes = 0;
  std::uint64_t reply_bytes = 0;
  std::size_t prompt_done = 0;  ///< positions, of the prompts that are being computed
  std::size_t prompt_total = 0;
};

/// In Prometheus's text format.
std::string format_metrics(const ServerCounts& server, const Stats& engine);

}  // namespace waste::server
