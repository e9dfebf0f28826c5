#include "engine/session/snapshot_store.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

namespace waste::engine {
namespace {

void copy_parts(const model::State& from, model::State& to, std::size_t positions, std::size_t first_part) {
  const auto sources = from.parts(positions);
  const auto targets = to.parts(positions);
  for (std::size_t part = first_part; part < sources.size(); ++part)
    std::ranges::copy(sources[part], targets[part].begin());
}

}  // namespace

SnapshotStore::SnapshotStore(const model::StateShape& shape, const EngineOptions& options, std::uint64_t cap_bytes,
                             std::optional<SnapshotFiles> files, std::function<void(std::string_view)> note)
    : shape_(shape),

      kv_f16_(options.kv_f16),
      cap_bytes_(cap_bytes),
      files_(std::move(files)),
      note_(std::move(note)) {}

std::uint64_t SnapshotStore::bytes(std::size_t positions) const {
  return model::State::bytes(shape_, positions, kv_f16_) + positions * sizeof(Key);
}

std::uint64_t SnapshotStore::bytes(const std::list<Snapshot>& snapshots) const {
  std::uint64_t total = 0;
  for (const Snapshot& snapshot : snapshots) total += bytes(snapshot.keys.size());
  return total;
}

std::size_t SnapshotStore::restore(std::span<const Key> wanted, std::size_t served, model::State& state) {
  auto best = kept_.end();
  std::size_t in_memory = served;
  for (auto snapshot = kept_.begin(); snapshot != kept_.end(); ++snapshot) {
    if (const std::size_t positions = reusable(snapshot->keys, wanted, shape_.can_rewind()); positions > in_memory) {
      best = snapshot;
      in_memory = positions;
    }
  }

  if (const auto match = files_ ? files_->find(wanted, shape_.can_rewind()) : SnapshotFiles::Match{};
      match.positions > in_memory) {
    try {
      files_->read(match.file, state);
      return match.positions;
    } catch (const Error& error) {
      note_(fmt::format("{}; computing that prompt again", error.what()));
      return restore(wanted, 0, state);
    }
  }
  if (best != kept_.end()) {
    copy_parts(best->state, state, in_memory, 0);
    kept_.splice(kept_.begin(), kept_, best);
  }
  return in_memory;
}

std::size_t SnapshotStore::most_served(std::span<const Key> wanted) const {
  std::size_t most = files_ ? files_->find(wanted, shape_.can_rewind()).positions : 0;
  for (const Snapshot& kept : kept_) most = std::max(most, reusable(kept.keys, wanted, shape_.can_rewind()));
  return most;
}

model::State* SnapshotStore::begin(std::span<const Key> keys, const std::shared_ptr<const void>& step) {
  begun_.remove_if([](const Snapshot& begun) { return begun.step.expired(); });
  const auto covers = [&](std::span<const Key> held, std::span<const Key> wanted) {
    return reusable(held, wanted, shape_.can_rewind()) == wanted.size();
  };
  if (std::ranges::any_of(kept_, [&](const Snapshot& kept) { return covers(kept.keys, keys); })) return nullptr;
  const std::uint64_t needed = bytes(begun_) + bytes(keys.size());
  if (needed > cap_bytes_) return nullptr;

  kept_.remove_if([&](const Snapshot& kept) { return covers(keys, kept.keys); });
  while (bytes(kept_) + needed > cap_bytes_) kept_.pop_back();
  begun_.push_back({{keys.begin(), keys.end()}, model::State(shape_, keys.size(), kv_f16_), step});
  return &begun_.back().state;
}

void SnapshotStore::commit(const model::State& state, const void* step) {
  for (auto next = begun_.begin(); next != begun_.end();) {
    const auto begun = next++;
    if (begun->step.lock().get() != step) continue;
    Snapshot& snapshot = *begun;
    copy_parts(state, snapshot.state, snapshot.keys.size(), state.overwritten_parts());
    kept_.splice(kept_.begin(), begun_, begun);
    write(snapshot.keys, snapshot.state);
  }
}

void SnapshotStore::write(std::span<const Key> keys, const model::State& state) {
  try {
    if (files_) files_->write(keys, state);
  } catch (const Error& error) {
    note_(fmt::format("{}; that snapshot will not outlast a restart", error.what()));
  }
}

}  // namespace waste::engine
