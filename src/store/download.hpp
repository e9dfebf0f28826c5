#pragma once
// Copying a ready-made container from the hub.

#include <filesystem>
#include <optional>

#include "checkpoint/source.hpp"
#include "container/manifest.hpp"
#include "store/download_journal.hpp"
#include "store/pull.hpp"

namespace waste::store {

/// The manifest of the container that `source` holds. Nothing if it holds none. Throws if this release cannot run it.
std::optional<container::Manifest> find_ready_made(const checkpoint::Source& source);

/// Fills the `partial` folder's container, going on from `earlier`. Each file is held to the hub's hash of it, and the
/// whole to its own checksums. A file that fails is forgotten, so that the next call fetches it again.
void download_container(const checkpoint::Source& source, const container::Manifest& manifest,
                        const std::filesystem::path& partial, const DownloadJournal& earlier,
                        const PullOptions& options);

}  // namespace waste::store
