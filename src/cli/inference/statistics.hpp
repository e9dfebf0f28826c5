#pragma once

#include <string>

#include "support/json.hpp"
#include "support/output_file.hpp"
#include "waste/stats.hpp"

namespace waste::cli {

/// 0 where nothing was computed.
double prefill_rate(const Stats& stats);
double decode_rate(const Stats& stats);

/// The line that ends a run.
std::string stats_line(const Stats& stats);

/// What --stats-json writes.
Json stats_json(const Stats& stats);
FileKind stats_kind();

}  // namespace waste::cli
