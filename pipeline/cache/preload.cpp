#include "pipeline/cache/preload.hpp"

#include <algorithm>
#include <vector>

#include "pipeline/fetch/fetch_stage.hpp"

namespace waste::pipeline {
namespace {

/// The experts of `wanted` that exist and are not cached, once each, as far as free slots go.
std::vector<ExpertId> loadable(const Shape& shape, std::span<const ExpertId> wanted, ExpertCache& cache) {
  std::vector<ExpertId> list;
  std::vector<bool> listed(shape.total_experts());
  for (const ExpertId id : wanted) {
    if (list.size() == cache.free_slots()) break;
    if (id.bank >= shape.bank_experts.size() || id.expert >= shape.bank_experts[id.bank]) continue;
    if (cache.find(id) != nullptr || listed[cache.usage().key(id)]) continue;
    listed[cache.usage().key(id)] = true;
    list.push_back(id);
  }
  return list;
}

class PreloadFeed final : Feed {
 public:
  PreloadFeed(const Experts& experts, std::span<const ExpertId> wanted, ExpertCache& cache, Dispatcher& dispatcher)
      : experts_(experts), cache_(cache), dispatcher_(dispatcher) {
    const Monitor::Lock lock(dispatcher_.monitor());
    list_ = loadable(experts.shape, wanted, cache);
    dispatcher_.attach(*this);
    dispatcher_.pump();
  }
  PreloadFeed(const PreloadFeed&) = delete;
  PreloadFeed& operator=(const PreloadFeed&) = delete;
  ~PreloadFeed() {
    Monitor::Lock lock(dispatcher_.monitor());
    dispatcher_.detach(*this, lock);
  }

  std::size_t total() const { return list_.size(); }

  /// Returns how many reads have ended, once that is more than `seen`.
  std::size_t wait_past(std::size_t seen) {
    Monitor::Lock lock(dispatcher_.monitor());
    while (ended_ == seen) dispatcher_.monitor().wait(lock);
    return ended_;
  }

 private:
  std::optional<Request> next(Urgency urgency) noexcept override {
    if (urgency != Urgency::ahead || begun_ == total()) return std::nullopt;
    const ExpertId id = list_[begun_++];
    Slot& slot = *cache_.choose({});
    cache_.assign(slot, id, true);
    cache_.usage().note_preloaded(id, 1 - static_cast<float>(begun_) / static_cast<float>(total()));
    return record_request(experts_, cache_, slot);
  }

  void finished(const Request& request, const Outcome& outcome) noexcept override {
    settle_record(experts_, cache_, cache_.resident()[request.tag], outcome);
    ++ended_;
  }

  const Experts& experts_;
  ExpertCache& cache_;
  Dispatcher& dispatcher_;
  std::vector<ExpertId> list_;
  std::size_t begun_ = 0;
  std::size_t ended_ = 0;
};

/// A record that fails is dropped in silence: if a layer wants it, it is read again and the error reported then.
void check_loaded(const Experts& experts, ExpertCache& cache, Monitor& monitor, Executor& executor) {
  const auto slots = cache.resident();
  executor.parallel_for(slots.size(), [&](std::size_t index, std::size_t) {
    Slot& slot = slots[index];
    if (slot.state != Slot::State::unchecked) return;
    try {
      check_record(experts, cache, slot);
      slot.state = Slot::State::checked;
    } catch (const std::exception&) {
      const Monitor::Lock lock(monitor);
      cache.discard(slot);
    }
  });
}

}  // namespace

void preload_experts(const Experts& experts, std::span<const ExpertId> wanted, ExpertCache& cache,
                     Dispatcher& dispatcher, Executor& executor,
                     FunctionRef<void(std::uint64_t, std::uint64_t)> progress) {
  PreloadFeed feed(experts, wanted, cache, dispatcher);
  const std::uint64_t record_bytes = experts.shape.record_bytes;
  for (std::size_t ended = 0; ended < feed.total();) {
    // A few pages at a time, since the reads move the goal.
    if (cache.pages().behind()) {
      executor.parallel_for(executor.workers(), [&](std::size_t, std::size_t) { cache.pages().back_next(); });
    }
    ended = feed.wait_past(ended);
    if (progress) progress(ended * record_bytes, feed.total() * record_bytes);
  }
  check_loaded(experts, cache, dispatcher.monitor(), executor);
}

}  // namespace waste::pipeline
