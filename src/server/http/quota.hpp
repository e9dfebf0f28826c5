#pragma once

#include <atomic>
#include <cstdint>

namespace waste::server {

/// A limit on the total of something that requests hold. Thread-safe.
class Quota {
 public:
  explicit Quota(std::uint64_t limit) : limit_(limit) {}

  std::uint64_t limit() const { return limit_; }
  std::uint64_t used() const { return used_; }

  /// What one request holds, until it is destroyed.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(quota) {}
    Share(Share&& other) noexcept : quota_(other.quota_), amount_(other.amount_.exchange(0)) {}
    Share& operator=(const Share&) = delete;
    ~Share() { quota_.used_ -= amount_; }

    /// False, with nothing taken, if that would leave less than `spare` below the limit.
    bool grow(std::uint64_t amount, std::uint64_t spare = 0) {
      std::uint64_t used = quota_.used_;
      do {
        if (amount + spare > quota_.limit_ - used) return false;
      } while (!quota_.used_.compare_exchange_weak(used, used + amount));
      amount_ += amount;
      return true;
    }
    void shrink(std::uint64_t amount) {
      amount_ -= amount;
      quota_.used_ -= amount;
    }
    const Quota& quota() const { return quota_; }
    std::uint64_t amount() const { return amount_; }

   private:
    Quota& quota_;
    std::atomic<std::uint64_t> amount_ = 0;
  };

 private:
  std::uint64_t limit_;
  std::atomic<std::uint64_t> used_ = 0;
};

}  // namespace waste::server
