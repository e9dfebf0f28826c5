#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace waste::server {

/// Stands alone: it does not need the responses before it.
struct StoredResponse {
  std::string id;
  std::string input;   ///< a JSON array of all the items that it answered, those of earlier responses included
  std::string output;  ///< likewise, of its own
  std::string body;    ///< as it was sent

  std::uint64_t memory_bytes() const;
};

/// The responses most recently made or used, in memory alone. Thread-safe.
class ResponseStore {
 public:
  explicit ResponseStore(std::uint64_t most_bytes) : most_bytes_(most_bytes) {}

  /// One that is larger than the store is not kept.
  void add(StoredResponse response);
  /// Null if there is none.
  std::shared_ptr<const StoredResponse> find(std::string_view id);
  void erase(std::string_view id);

 private:
  using Order = std::list<std::shared_ptr<const StoredResponse>>;

  void drop(Order::iterator place);

  std::uint64_t most_bytes_;
  std::mutex mutex_;
  std::uint64_t bytes_ = 0;
  Order order_;  ///< least recently used first
  std::map<std::string_view, Order::iterator> places_;
};

}  // namespace waste::server
