#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "server/model_source.hpp"
#include "store/store.hpp"

namespace waste::server {

/// A store's models, of which at most one is in memory: the last is closed before the next is opened. Requests get
/// theirs in the order that they ask, except that all which wait for a model are served when it opens.
class StoreModels final : public ModelSource {
 public:
  struct Options {
    std::function<std::unique_ptr<ServedModel>(const store::Entry&, const std::stop_token&)> open;
    std::function<void(std::string_view)> on_note;
    KeepAlive keep_alive{};  ///< after a request that does not say
  };

  StoreModels(store::Store store, Options options);

  std::vector<ModelEntry> list() override;
  ModelEntry find(std::string_view name) override;
  ChatFormat chat_format(std::string_view name, const std::function<void()>& keep_waiting) override;
  std::shared_ptr<ServedModel> lease(std::string_view name, const std::function<void()>& keep_waiting) override;
  std::shared_ptr<ServedModel> loaded() override;
  void keep(std::string_view id, KeepAlive time) override;
  KeepAlive time_left() override;

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// What has been read of a container. One that is pulled again has another time.
  struct Known {
    std::chrono::system_clock::time_point modified;
    std::optional<ModelInfo> info{};
    std::optional<ChatFormat> format{};
  };

  struct Waiter {
    store::Entry entry;
    bool wants_lease;  ///< and otherwise only its chat format
    bool is_served = false;
    std::shared_ptr<ServedModel> lease{};
    std::exception_ptr failure{};
  };

  store::Entry entry_for(std::string_view name);
  ModelEntry described(const store::Entry& entry);
  void wait_for(Waiter& waiter, const std::function<void()>& keep_waiting);

  // The rest need the lock.
  Known& known(const store::Entry& entry);
  bool is_open(const store::Entry& entry) const;
  bool try_to_serve(Waiter& waiter);
  /// Only a request's use counts against being idle.
  std::shared_ptr<ServedModel> lend(bool to_request);
  KeepAlive idle_time_left() const;

  /// Opens and closes the models, so that a client which gives up and asks again finds its model further on.
  void run_keeper(const std::stop_token& stop);
  void make_way_for_first(Lock& lock, const std::stop_token& stop);
  void read_chat_formats(Lock& lock, const store::Entry& needed, const std::stop_token& stop);
  void close(Lock& lock, std::string_view reason);

  store::Store store_;
  Options options_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::size_t changes_ = 0;  ///< that the keeper must look at
  std::map<std::string, Known> known_;
  std::list<Waiter*> waiters_;
  std::unique_ptr<ServedModel> model_;
  store::Entry model_entry_;
  std::size_t leases_ = 0;
  std::size_t requests_ = 0;  ///< among the leases
  std::chrono::steady_clock::time_point last_used_;
  KeepAlive keep_alive_{};
  std::jthread keeper_;  ///< last, so that it ends first
};

}  // namespace waste::server
