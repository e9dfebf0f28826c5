#pragma once
// What the hub's replies mean.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "checkpoint/hub_options.hpp"

namespace waste::checkpoint {

std::optional<std::uint64_t> whole_number(const std::string& text);

/// Empty if the reply has none.
std::string entity_tag(const HttpReply& reply);

/// Whether the hub passed the request on to the store that holds large files, and the reply is the store's.
bool is_from_store(const HttpReply& reply, const HubOptions& options);

/// From Retry-After or RateLimit; 0 if neither says.
std::chrono::seconds asked_pause(const HttpReply& reply);

/// Why the reply brought nothing, in the hub's own words where it has any, and what to do about it.
std::string describe_failure(const HttpReply& reply, const HubOptions& options);

}  // namespace waste::checkpoint
