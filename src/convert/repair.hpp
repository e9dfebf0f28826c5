#pragma once

#include "convert/job.hpp"

namespace waste::convert {

/// Reads back the work of earlier runs and makes again whatever is damaged, after which the job's journal has a
/// checksum for each finished step. Throws, naming the shard, if damaged work came from one that was reclaimed.
///
/// A journal of version 1 has no checksums. Records are then judged by their own, and the trunk and the codebooks are
/// made again and compared where their shards remain. The rest stays in Journal::unchecked.
void repair_finished_steps(Job& job);

}  // namespace waste::convert
