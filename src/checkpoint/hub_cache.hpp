#pragma once
// The folders that the hub's own tools download into: models--OWNER--NAME/{refs/REVISION, snapshots/COMMIT/}.

#include <filesystem>
#include <string>

#include "checkpoint/source.hpp"

namespace waste::checkpoint {

struct LocalCheckpoint {
  std::filesystem::path directory;
  Origin origin;
};

/// The snapshot that a cache folder, with an optional @REVISION, stands for; or else `source` itself. `earlier` is as
/// for open_source(). Throws, listing the snapshots, if the folder lacks the revision.
LocalCheckpoint locate_checkpoint(const std::string& source, const Origin& earlier);

}  // namespace waste::checkpoint
