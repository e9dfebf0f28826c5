#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace waste::engine {

/// The account of the memory that state, snapshots, prompts and images take from the expert cache. It holds no memory
/// itself: a loan comes first, then CacheGovernor shrinks the cache, and only then may the bytes be touched.
///
/// What the plan set aside for a loan is always granted. The rest comes from the spare bytes, which all share. When
/// those run out, idle borrowers give theirs back, the longest idle first, or the asker waits for a busy one to finish.
/// An asker counts as idle while it waits, so no two can wait for each other. Thread-safe.
class MemoryPool {
 public:
  static constexpr std::uint64_t all_planned = std::numeric_limits<std::uint64_t>::max();

  explicit MemoryPool(std::uint64_t spare_bytes) : spare_bytes_(spare_bytes) {}

  std::uint64_t spare_bytes() const { return spare_bytes_; }
  std::uint64_t lent_bytes() const { return lent_bytes_; }

  /// The owner of loans that may go beyond the plan. It must outlive them.
  class Borrower {
   public:
    /// `give_back` must bring the loans within the plan. Another thread calls it while no Use lasts.
    Borrower(MemoryPool& pool, std::function<void()> give_back);
    Borrower(const Borrower&) = delete;
    Borrower& operator=(const Borrower&) = delete;
    ~Borrower();

    /// Keeps the loans from being called in. Uses may nest.
    using Use = std::unique_ptr<Borrower, void (*)(Borrower*)>;
    Use use();
    /// Ends calls of `give_back`, for before what that touches is destroyed.
    void close();

   private:
    friend class MemoryPool;

    MemoryPool& pool_;
    std::function<void()> give_back_;
    std::uint64_t unplanned_bytes_ = 0;
    std::size_t uses_ = 0;
    std::thread::id user_;  ///< none if there are several
    std::uint64_t last_use_ = 0;
    bool is_waiting_ = false;
    bool is_giving_back_ = false;
    bool is_closed_ = false;
  };

  /// Starts empty, and is repaid when destroyed. For one thread at a time.
  class Loan {
   public:
    /// One that never goes beyond `planned_bytes`.
    Loan(MemoryPool& pool, std::uint64_t planned_bytes) : pool_(pool), planned_bytes_(planned_bytes) {}
    explicit Loan(Borrower& borrower, std::uint64_t planned_bytes = 0)
        : pool_(borrower.pool_), borrower_(&borrower), planned_bytes_(planned_bytes) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { try_resize(0); }

    std::uint64_t bytes() const { return bytes_; }
    /// Never waits. False, with nothing changed, if it would grow into the last `leaving_bytes` of the spare or beyond.
    bool try_resize(std::uint64_t bytes, std::uint64_t leaving_bytes = 0);
    /// Inside a Use, and outside any turn. Calls in loans and waits as need be; its own borrower's may be called in
    /// meanwhile. False if no wait could help. Throws pipeline::Cancelled if asked to stop.
    bool resize(std::uint64_t bytes, const std::stop_token& stop);
    void pass_to(Borrower& borrower);

   private:
    friend class MemoryPool;
    std::uint64_t unplanned(std::uint64_t bytes) const { return bytes - std::min(bytes, planned_bytes_); }

    MemoryPool& pool_;
    Borrower* borrower_ = nullptr;
    std::uint64_t planned_bytes_;
    std::uint64_t bytes_ = 0;
  };

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// How many more spare bytes the loan would need than there are.
  std::uint64_t shortfall(const Loan& loan, std::uint64_t bytes, std::uint64_t leaving_bytes) const;
  void grant(Loan& loan, std::uint64_t bytes);
  bool obtain(Loan& loan, std::uint64_t bytes, const std::stop_token& stop);
  void call_in(Borrower& borrower, Lock& lock);
  void notify();

  const std::uint64_t spare_bytes_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::uint64_t changes_ = 0;
  std::atomic<std::uint64_t> lent_bytes_ = 0;
  std::uint64_t unplanned_bytes_ = 0;
  std::vector<Borrower*> borrowers_;
};

}  // namespace waste::engine
