#pragma once

#include <string>

#include "convert/job.hpp"

namespace waste::convert {

/// Why the work that `earlier` records is not the start of this job; empty if it is. A shard with a new stamp is
/// judged by the bytes already used, so that a checkpoint can be moved and a bad shard fetched again.
std::string obstacle_to_resuming(const Job& job, const Journal& earlier);

/// Counts that work as the job's own.
void take_up(Job& job, const Journal& earlier);

}  // namespace waste::convert
