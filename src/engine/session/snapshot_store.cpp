#include "engine/session/snapshot_store.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

namespace waste::engine {
namespace {

/// As many as one prompt leaves.
constexpr std::size_t borrowed_snapshots_per_session = 3;

void copy_parts(const model::State& from, model::State& to, std::size_t positions, std::size_t first_part) {
  const auto sources = from.parts(positions);
  const auto targets = to.parts(positions);
  for (std::size_t part = first_part; part < sources.size(); ++part)
    std::ranges::copy(sources[part], targets[part].begin());
}

bool is_being_read(const std::shared_ptr<SnapshotStore::Snapshot>& kept) { return kept.use_count() > 1; }

}  // namespace

SnapshotStore::Snapshot::Snapshot(std::span<const Key> held, const model::StateShape& shape, bool kv_f16,
                                  MemoryPool::Borrower& borrower, bool is_beyond_plan)
    : loan(borrower, is_beyond_plan ? 0 : MemoryPool::all_planned),
      keys(held.begin(), held.end()),
      state(shape, held.size(), kv_f16),
      is_borrowed(is_beyond_plan) {}

SnapshotStore::SnapshotStore(const model::StateShape& shape, bool kv_f16, const Allocation& allocation,
                             MemoryPool& pool, std::unique_ptr<SnapshotFiles> files,
                             std::function<void(std::string_view)> note)
    : shape_(shape),
      kv_f16_(kv_f16),
      cap_bytes_(allocation.plan().snapshot_bytes),
      borrowing_cap_bytes_(allocation.snapshot_borrowing_bytes()),
      sessions_(allocation.sessions()),
      files_(std::move(files)),
      note_(std::move(note)),
      borrower_(pool, [this] {
        const std::lock_guard lock(mutex_);
        kept_.remove_if([](const Handle& kept) { return kept->is_borrowed; });
      }) {}

std::uint64_t SnapshotStore::bytes(std::size_t positions) const {
  return model::State::bytes(shape_, positions, kv_f16_) + positions * sizeof(Key);
}

std::size_t SnapshotStore::served_by(const Snapshot& snapshot, std::span<const Key> wanted) const {
  return reusable(snapshot.keys, wanted, shape_.can_rewind());
}

std::size_t SnapshotStore::restore(std::span<const Key> wanted, std::size_t served, model::State& state,
                                   pipeline::FunctionRef<bool(std::size_t)> make_room) {
  const MemoryPool::Borrower::Use in_use = borrower_.use();
  Handle best;
  std::size_t in_memory = served;
  {
    const std::lock_guard lock(mutex_);
    const auto found =
        std::ranges::max_element(kept_, {}, [&](const Handle& kept) { return served_by(*kept, wanted); });
    if (found != kept_.end() && served_by(**found, wanted) > served) {
      best = *found;
      in_memory = served_by(*best, wanted);
      kept_.splice(kept_.begin(), kept_, found);
    }
  }

  if (const auto match = files_ ? files_->find(wanted, shape_.can_rewind()) : SnapshotFiles::Match{};
      match.positions > in_memory && make_room(match.held)) {
    try {
      files_->read(match, state);
      return match.positions;
    } catch (const Error& error) {
      note_(fmt::format("{}; computing that prompt again", error.what()));
      return restore(wanted, 0, state, make_room);
    }
  }
  if (best) copy_parts(best->state, state, in_memory, 0);
  return in_memory;
}

std::size_t SnapshotStore::most_served(std::span<const Key> wanted) const {
  std::size_t most = files_ ? files_->find(wanted, shape_.can_rewind()).positions : 0;
  const std::lock_guard lock(mutex_);
  for (const Handle& kept : kept_) most = std::max(most, served_by(*kept, wanted));
  return most;
}

bool SnapshotStore::is_worth_awaiting(std::span<const Key> wanted, std::size_t served) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(begun_, [&](const Snapshot* begun) {
    const std::thread::id maker = begun->maker;
    return maker != std::thread::id() && maker != std::this_thread::get_id() &&
           served_by(*begun, wanted) > served + begun->step_rows / 2;
  });
}

std::uint64_t SnapshotStore::bytes_held(bool borrowed, bool only_fixed) const {
  std::uint64_t total = 0;
  const auto count = [&](const Snapshot& each) { total += each.is_borrowed == borrowed ? bytes(each.keys.size()) : 0; };
  for (const Handle& kept : kept_) {
    if (!only_fixed || is_being_read(kept)) count(*kept);
  }
  for (const Snapshot* begun : begun_) count(*begun);
  return total;
}

bool SnapshotStore::make_room(bool borrowed, std::uint64_t needed_bytes) {
  const std::uint64_t cap =
      borrowed ? std::min(borrowing_cap_bytes_, borrowed_snapshots_per_session * sessions_ * needed_bytes) : cap_bytes_;
  if (bytes_held(borrowed, true) + needed_bytes > cap) return false;
  for (auto kept = kept_.end(); kept != kept_.begin() && bytes_held(borrowed, false) + needed_bytes > cap;) {
    --kept;
    if ((*kept)->is_borrowed == borrowed && !is_being_read(*kept)) kept = kept_.erase(kept);
  }
  return true;
}

void SnapshotStore::Abandon::operator()(Snapshot* snapshot) const {
  const std::unique_ptr<Snapshot> owned(snapshot);
  const std::lock_guard lock(store->mutex_);
  std::erase(store->begun_, snapshot);
}

SnapshotStore::Begun SnapshotStore::begin(std::span<const Key> keys, std::size_t step_rows,
                                          MemoryPool::Borrower& maker) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(kept_, [&](const Handle& kept) { return served_by(*kept, keys) == keys.size(); })) {
    return nullptr;
  }
  const std::uint64_t needed = bytes(keys.size());
  if (bytes_held(false, true) + needed <= cap_bytes_) {
    kept_.remove_if([&](const Handle& kept) {
      return !is_being_read(kept) && reusable(keys, kept->keys, shape_.can_rewind()) == kept->keys.size();
    });
  }
  const bool is_borrowed = !make_room(false, needed);
  if (is_borrowed && !make_room(true, needed)) return nullptr;

  auto snapshot = std::make_unique<Snapshot>(keys, shape_, kv_f16_, maker, is_borrowed);
  snapshot->step_rows = step_rows;
  if (!snapshot->loan.try_resize(needed)) return nullptr;
  begun_.push_back(snapshot.get());
  return {snapshot.release(), {this}};
}

void SnapshotStore::commit(Begun snapshot, const model::State& state) {
  copy_parts(state, snapshot->state, snapshot->keys.size(), state.overwritten_parts());
  const MemoryPool::Borrower::Use in_use = borrower_.use();
  snapshot->loan.pass_to(borrower_);
  Handle kept;
  {
    const std::lock_guard lock(mutex_);
    std::erase(begun_, snapshot.get());
    kept.reset(snapshot.release());
    kept_.push_front(kept);
  }
  write(kept->keys, kept->state);
}

void SnapshotStore::write(std::span<const Key> keys, const model::State& state) {
  try {
    if (files_) files_->write(keys, state);
  } catch (const Error& error) {
    note_(fmt::format("{}; that snapshot will not outlast a restart", error.what()));
  }
}

void SnapshotStore::drop_oldest() {
  const std::lock_guard lock(mutex_);
  if (!kept_.empty()) kept_.pop_back();
}

}  // namespace waste::engine
