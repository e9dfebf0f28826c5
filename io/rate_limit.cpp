#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "io/reader.hpp"
#include "io/system.hpp"
#include "io/threads.hpp"

namespace waste::io {
namespace {

/// A read goes to the inner reader when its turn begins, and is handed back no sooner than its turn ends.
class RateLimit final : public Reader, ReadHandler {
 public:
  RateLimit(std::shared_ptr<Reader> inner, std::uint64_t bytes_per_s)
      : inner_(std::move(inner)), bytes_per_s_(static_cast<double>(bytes_per_s)) {
    turns_.reserve(max_depth);
    thread_ = start_thread([this] { serve(); });
  }

  ~RateLimit() override {
    change([this] { stopping_ = true; });
    thread_.join();
  }

  std::string_view name() const override { return inner_->name(); }

  void cancel(Read& read) noexcept override {
    change([&] { inner_->cancel(read); });
  }

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Turn {
    enum class State { waiting, reading, read };
    Read* read;
    ReadHandler* handler;
    Time time;  ///< when it was submitted; once begun, when its turn ends
    State state = State::waiting;
  };

  template <class Change>
  void change(const Change& apply) {
    const std::lock_guard lock(mutex_);
    apply();
    changed_.notify_one();
  }

  void start(Read& read) noexcept override {
    change([&] { turns_.push_back({&read, read.handler, Time::clock::now()}); });
  }

  void complete(Read& read) noexcept override {
    change([&] { std::ranges::find(turns_, &read, &Turn::read)->state = Turn::State::read; });
  }

  Time due(const Turn& turn) const {
    if (turn.state == Turn::State::reading) return Time::max();
    if (turn.state == Turn::State::read) return turn.time;
    return turn.read->cancel_requested ? turn.time : std::max(turn.time, free_at_);
  }

  void begin(Turn& turn) {
    const std::chrono::duration<double> length(static_cast<double>(turn.read->needed_bytes) / bytes_per_s_);
    turn.time = free_at_ = std::max(turn.time, free_at_) + std::chrono::ceil<Time::duration>(length);
    turn.state = Turn::State::reading;
    turn.read->handler = this;
    inner_->submit(*turn.read);
  }

  void serve() {
    favour_wakeups();
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const auto next = std::ranges::min_element(turns_, {}, [this](const Turn& turn) { return due(turn); });
      const Time when = next == turns_.end() ? Time::max() : due(*next);
      if (when == Time::max()) {
        changed_.wait(lock);
      } else if (when > Time::clock::now()) {
        changed_.wait_until(lock, when);
      } else if (next->state == Turn::State::waiting && !next->read->cancel_requested) {
        begin(*next);
      } else {
        const Turn turn = *next;
        turns_.erase(next);
        lock.unlock();
        if (turn.state == Turn::State::waiting) turn.read->advance(-ECANCELED);
        turn.read->handler = turn.handler;
        turn.handler->complete(*turn.read);
        lock.lock();
      }
    }
  }

  std::shared_ptr<Reader> inner_;
  double bytes_per_s_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Turn> turns_;
  Time free_at_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Reader> limit_rate(std::shared_ptr<Reader> reader, std::uint64_t bytes_per_s) {
  return std::make_unique<RateLimit>(std::move(reader), bytes_per_s);
}

}  // namespace waste::io
