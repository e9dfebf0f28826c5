#include "server/store_models.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "server/api_error.hpp"

namespace waste::server {
namespace {

std::vector<store::Entry> ready_entries(const store::Store& store) {
  std::vector<store::Entry> entries = store.list();
  std::erase_if(entries, [](const store::Entry& entry) { return !entry.ready; });
  return entries;
}

/// Empty if it has none, or is damaged, which opening it will say.
ChatFormat read_chat_format(const store::Entry& entry) try {
  return Tokenizer(entry.path).chat_format();
} catch (const std::exception&) {
  return {};
}

}  // namespace

StoreModels::StoreModels(store::Store store, Options options)
    : store_(std::move(store)),
      options_(std::move(options)),
      keeper_([this](const std::stop_token& stop) { run_keeper(stop); }) {}

std::vector<ModelEntry> StoreModels::list() {
  std::vector<ModelEntry> models;
  for (const store::Entry& entry : ready_entries(store_)) {
    try {
      models.push_back(described(entry));
    } catch (const Error&) {
      continue;  // a request for it will say what is wrong
    }
  }
  return models;
}

ModelEntry StoreModels::find(std::string_view name) { return described(entry_for(name)); }

store::Entry StoreModels::entry_for(std::string_view name) {
  if (const auto found = name.empty() ? std::nullopt : store_.find(name); found && found->ready) return *found;

  const std::vector<store::Entry> entries = ready_entries(store_);
  std::vector<std::string_view> names;
  names.reserve(entries.size());
  const Lock lock(mutex_);
  for (const store::Entry& entry : entries) {
    if (name.empty() && (entries.size() == 1 || is_open(entry))) return entry;
    names.emplace_back(entry.name);
  }
  constexpr std::size_t longest_quoted = 200;
  throw ApiError(404,
                 fmt::format("{}; the store has {}, and waste-pipe pull adds to it",
                             name.empty() ? "the request names no model"
                                          : fmt::format("model '{}' not found", name.substr(0, longest_quoted)),
                             names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "))),
                 "model", "model_not_found");
}

ModelEntry StoreModels::described(const store::Entry& entry) {
  ModelEntry model;
  model.id = entry.name;
  model.bytes = entry.bytes;
  model.modified = entry.modified;
  const Lock lock(mutex_);
  std::optional<ModelInfo>& info = known(entry).info;
  if (!info) info = describe(entry.path);
  model.info = *info;
  if (is_open(entry)) model.context = model_->entry().context;
  return model;
}

ChatFormat StoreModels::chat_format(std::string_view name, const std::function<void()>& keep_waiting) {
  Waiter waiter{entry_for(name), false};
  wait_for(waiter, keep_waiting);
  const Lock lock(mutex_);
  return known(waiter.entry).format.value_or(ChatFormat());
}

std::shared_ptr<ServedModel> StoreModels::lease(std::string_view name, const std::function<void()>& keep_waiting) {
  Waiter waiter{entry_for(name), true};
  described(waiter.entry);  // so that one which cannot be read costs the loaded model nothing
  wait_for(waiter, keep_waiting);
  return std::move(waiter.lease);
}

void StoreModels::wait_for(Waiter& waiter, const std::function<void()>& keep_waiting) {
  constexpr std::chrono::milliseconds check_interval{20};
  Lock lock(mutex_);
  if ((waiters_.empty() || !waiter.wants_lease) && try_to_serve(waiter)) return;
  waiters_.push_back(&waiter);
  ++changes_;
  changed_.notify_all();
  try {
    do {
      lock.unlock();
      keep_waiting();
      lock.lock();
    } while (!changed_.wait_for(lock, check_interval, [&] { return waiter.is_served; }));
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    waiters_.remove(&waiter);
    ++changes_;
    changed_.notify_all();
    throw;
  }
  if (waiter.failure) std::rethrow_exception(waiter.failure);
}

std::shared_ptr<ServedModel> StoreModels::loaded() {
  const Lock lock(mutex_);
  return model_ && (requests_ > 0 || idle_time_left().count() > 0) ? lend(false) : nullptr;
}

void StoreModels::keep(std::string_view id, KeepAlive time) {
  const Lock lock(mutex_);
  if (!model_ || model_->id() != id) return;
  keep_alive_ = time;
  ++changes_;
  changed_.notify_all();
}

KeepAlive StoreModels::time_left() {
  const Lock lock(mutex_);
  return requests_ > 0 ? keep_alive_ : idle_time_left();
}

StoreModels::Known& StoreModels::known(const store::Entry& entry) {
  Known& facts = known_[entry.name];
  if (facts.modified != entry.modified) facts = {entry.modified};
  return facts;
}

bool StoreModels::is_open(const store::Entry& entry) const {
  return model_ && model_entry_.name == entry.name && model_entry_.modified == entry.modified;
}

bool StoreModels::try_to_serve(Waiter& waiter) {
  waiter.is_served = waiter.wants_lease ? is_open(waiter.entry) : known(waiter.entry).format.has_value();
  if (waiter.is_served && waiter.wants_lease) waiter.lease = lend(true);
  return waiter.is_served;
}

std::shared_ptr<ServedModel> StoreModels::lend(bool to_request) {
  ++leases_;
  if (to_request) {
    ++requests_;
    keep_alive_ = options_.keep_alive;
  }
  return {model_.get(), [this, to_request](ServedModel*) {
            const Lock lock(mutex_);
            --leases_;
            if (to_request) {
              --requests_;
              last_used_ = std::chrono::steady_clock::now();
            }
            ++changes_;
            changed_.notify_all();
          }};
}

KeepAlive StoreModels::idle_time_left() const { return keep_alive_ - (std::chrono::steady_clock::now() - last_used_); }

void StoreModels::run_keeper(const std::stop_token& stop) {
  constexpr KeepAlive longest_sleep = std::chrono::hours(1);
  Lock lock(mutex_);
  while (!stop.stop_requested()) {
    while (!waiters_.empty() && try_to_serve(*waiters_.front())) waiters_.pop_front();
    changed_.notify_all();
    const bool is_idle = model_ && leases_ == 0;
    if (!waiters_.empty() && leases_ == 0) {
      make_way_for_first(lock, stop);
    } else if (is_idle && idle_time_left().count() <= 0) {
      close(lock, "which was idle");
    } else {
      const KeepAlive sleep = is_idle ? std::min(idle_time_left(), longest_sleep) : longest_sleep;
      changed_.wait_for(lock, stop, std::chrono::ceil<std::chrono::milliseconds>(sleep),
                        [this, seen = changes_] { return changes_ != seen; });
    }
  }
}

void StoreModels::make_way_for_first(Lock& lock, const std::stop_token& stop) {
  const store::Entry entry = waiters_.front()->entry;
  const bool wants_lease = waiters_.front()->wants_lease;
  if (model_) close(lock, fmt::format("to make room for {}", entry.name));

  std::exception_ptr failure;
  try {
    read_chat_formats(lock, entry, stop);
    if (wants_lease) {
      lock.unlock();
      std::unique_ptr<ServedModel> opened = options_.open(entry, stop);
      lock.lock();
      model_ = std::move(opened);
      model_entry_ = entry;
      last_used_ = std::chrono::steady_clock::now();
      keep_alive_ = options_.keep_alive;
    }
  } catch (...) {
    failure = std::current_exception();
    if (!lock.owns_lock()) lock.lock();
  }
  waiters_.remove_if([&](Waiter* waiter) {
    if (try_to_serve(*waiter) || !failure || waiter->entry.name != entry.name) return waiter->is_served;
    waiter->failure = failure;
    waiter->is_served = true;
    return true;
  });
}

// A format comes with a whole vocabulary, for which the budget has room only while no model is loaded.
void StoreModels::read_chat_formats(Lock& lock, const store::Entry& needed, const std::stop_token& stop) {
  std::vector<store::Entry> entries = ready_entries(store_);
  entries.push_back(needed);  // which may have left the store by now
  for (const store::Entry& entry : entries) {
    if (known(entry).format || stop.stop_requested()) continue;
    lock.unlock();
    ChatFormat format = read_chat_format(entry);
    lock.lock();
    known(entry).format = std::move(format);
  }
}

void StoreModels::close(Lock& lock, std::string_view reason) {
  std::unique_ptr<ServedModel> closing = std::move(model_);
  const std::string note = fmt::format("unloaded {}, {}", closing->id(), reason);
  lock.unlock();
  closing.reset();
  options_.on_note(note);
  lock.lock();
}

}  // namespace waste::server
