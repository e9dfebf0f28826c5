#include "engine/memory/memory_pool.hpp"

#include <exception>
#include <utility>

#include "pipeline/layer.hpp"

namespace waste::engine {

MemoryPool::Borrower::Borrower(MemoryPool& pool, std::function<void()> give_back)
    : pool_(pool), give_back_(std::move(give_back)) {
  const std::lock_guard lock(pool_.mutex_);
  pool_.borrowers_.push_back(this);
}

MemoryPool::Borrower::~Borrower() {
  const std::lock_guard lock(pool_.mutex_);
  std::erase(pool_.borrowers_, this);
}

MemoryPool::Borrower::Use MemoryPool::Borrower::use() {
  Lock lock(pool_.mutex_);
  pool_.changed_.wait(lock, [this] { return !is_giving_back_; });
  user_ = uses_ == 0 || user_ == std::this_thread::get_id() ? std::this_thread::get_id() : std::thread::id();
  ++uses_;
  return {this, [](Borrower* borrower) {
            const std::lock_guard guard(borrower->pool_.mutex_);
            if (--borrower->uses_ > 0) return;
            borrower->pool_.notify();
            borrower->last_use_ = borrower->pool_.changes_;
          }};
}

void MemoryPool::Borrower::close() {
  Lock lock(pool_.mutex_);
  pool_.changed_.wait(lock, [this] { return !is_giving_back_; });
  is_closed_ = true;
}

bool MemoryPool::Loan::try_resize(std::uint64_t bytes, std::uint64_t leaving_bytes) {
  const std::lock_guard lock(pool_.mutex_);
  if (pool_.shortfall(*this, bytes, leaving_bytes) > 0) return false;
  pool_.grant(*this, bytes);
  return true;
}

bool MemoryPool::Loan::resize(std::uint64_t bytes, const std::stop_token& stop) {
  return pool_.obtain(*this, bytes, stop);
}

void MemoryPool::Loan::pass_to(Borrower& borrower) {
  const std::lock_guard lock(pool_.mutex_);
  std::exchange(borrower_, &borrower)->unplanned_bytes_ -= unplanned(bytes_);
  borrower.unplanned_bytes_ += unplanned(bytes_);
  pool_.notify();
}

void MemoryPool::notify() {
  ++changes_;
  changed_.notify_all();
}

std::uint64_t MemoryPool::shortfall(const Loan& loan, std::uint64_t bytes, std::uint64_t leaving_bytes) const {
  if (loan.unplanned(bytes) <= loan.unplanned(loan.bytes_)) return 0;
  const std::uint64_t needed = unplanned_bytes_ - loan.unplanned(loan.bytes_) + loan.unplanned(bytes) + leaving_bytes;
  return needed - std::min(needed, spare_bytes_);
}

void MemoryPool::grant(Loan& loan, std::uint64_t bytes) {
  // These differences may be negative, which unsigned sums take in their stride.
  const std::uint64_t more_unplanned = loan.unplanned(bytes) - loan.unplanned(loan.bytes_);
  unplanned_bytes_ += more_unplanned;
  if (loan.borrower_ != nullptr) loan.borrower_->unplanned_bytes_ += more_unplanned;
  lent_bytes_ += bytes - loan.bytes_;
  if (bytes < std::exchange(loan.bytes_, bytes)) notify();
}

void MemoryPool::call_in(Borrower& borrower, Lock& lock) {
  borrower.is_giving_back_ = true;
  lock.unlock();
  std::exception_ptr error;
  try {
    borrower.give_back_();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  borrower.is_giving_back_ = false;
  notify();
  if (error) std::rethrow_exception(error);
}

bool MemoryPool::obtain(Loan& loan, std::uint64_t bytes, const std::stop_token& stop) {
  Borrower& asker = *loan.borrower_;
  Lock lock(mutex_);
  for (bool has_waited = false;;) {
    const std::uint64_t missing = shortfall(loan, bytes, 0);
    if (missing == 0) break;

    Borrower* longest_idle = nullptr;
    std::uint64_t idle_bytes = 0;
    std::uint64_t busy_bytes = 0;
    for (Borrower* other : borrowers_) {
      if (other == &asker || other->unplanned_bytes_ == 0) continue;
      const bool is_letting_go = other->is_giving_back_ || other->is_closed_;
      if (!is_letting_go && (other->uses_ == 0 || other->is_waiting_)) {
        idle_bytes += other->unplanned_bytes_;
        const auto standing = [](const Borrower* each) { return std::pair(each->is_waiting_, each->last_use_); };
        if (longest_idle == nullptr || standing(other) < standing(longest_idle)) longest_idle = other;
      } else if (is_letting_go || other->user_ != std::this_thread::get_id()) {
        // One further up this thread's stack cannot finish, and so does not count.
        busy_bytes += other->unplanned_bytes_;
      }
    }
    if (idle_bytes + busy_bytes < missing) return false;
    if (longest_idle != nullptr && idle_bytes >= missing) {
      call_in(*longest_idle, lock);
      continue;
    }

    asker.is_waiting_ = true;
    if (!std::exchange(has_waited, true)) notify();
    changed_.wait(lock, stop, [this, seen = changes_] { return changes_ != seen; });
    changed_.wait(lock, [&] { return !asker.is_giving_back_; });
    asker.is_waiting_ = false;
    if (stop.stop_requested()) throw pipeline::Cancelled();
  }
  grant(loan, bytes);
  return true;
}

}  // namespace waste::engine
