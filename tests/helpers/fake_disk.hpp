#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <functional>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "io/reader.hpp"

namespace waste::test {

/// A file in memory. Change `bytes` only while nothing reads it.
class MemorySource final : public io::Source {
 public:
  MemorySource(std::string name, std::vector<std::byte> contents)
      : bytes(std::move(contents)), name_(std::move(name)) {}

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return bytes.size(); }
  std::int64_t read_some(std::uint64_t offset, std::span<std::byte> buffer) const noexcept override {
    if (offset >= bytes.size()) return 0;
    const std::size_t count = std::min<std::size_t>(buffer.size(), bytes.size() - offset);
    std::memcpy(buffer.data(), bytes.data() + offset, count);
    return static_cast<std::int64_t>(count);
  }

  std::vector<std::byte> bytes;

 private:
  std::string name_;
};

/// A reader of real files or memory that misbehaves on request. Thread-safe.
class FakeDisk final : public io::Reader {
 public:
  struct Entry {
    std::size_t number = 0;  ///< from 0, in order of submission; a retry is a new read
    std::string name;        ///< of the source
    std::uint64_t offset = 0;
    std::size_t bytes = 0;
  };
  /// Picks reads. Called with the disk locked.
  using Filter = std::function<bool(const Entry&)>;

  static Filter all() {
    return [](const Entry&) { return true; };
  }
  static Filter nth(std::size_t number) {
    return [number](const Entry& entry) { return entry.number == number; };
  }

  FakeDisk() : thread_([this] { serve(); }) {}
  ~FakeDisk() override {
    change([&] { stopping_ = true; });
    thread_.join();
  }

  std::string_view name() const override { return "fake"; }

  /// Completes reads in a random order.
  void shuffle(unsigned seed) {
    change([&] {
      shuffled_ = true;
      random_.seed(seed);
    });
  }
  /// Each read takes this long, one after another.
  void delay(std::chrono::microseconds each) {
    change([&] { delay_ = each; });
  }
  /// Attempts deliver at most this much (whole blocks of a direct file), and every other one is interrupted.
  void shorten(std::size_t most_bytes) {
    change([&] { most_bytes_ = most_bytes; });
  }
  /// These reads stay in flight until they are cancelled or the filter is replaced. An empty filter picks none.
  void hold(Filter which) {
    change([&] { held_ = std::move(which); });
  }
  void fail(Filter which, int error_number = EIO) {
    change([&] {
      failing_ = std::move(which);
      error_number_ = error_number;
    });
  }
  /// These reads deliver the byte at `position` with a bit flipped.
  void corrupt(Filter which, std::size_t position) {
    change([&] {
      corrupted_ = std::move(which);
      corrupt_position_ = position;
    });
  }

  std::vector<Entry> log() const {
    const std::lock_guard lock(mutex_);
    return log_;
  }
  std::size_t reads() const {
    const std::lock_guard lock(mutex_);
    return log_.size();
  }
  std::size_t peak_in_flight() const {
    const std::lock_guard lock(mutex_);
    return peak_in_flight_;
  }
  /// Waits until this many reads have been submitted. False if they never are.
  bool await_reads(std::size_t count) const {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, std::chrono::seconds(20), [&] { return log_.size() >= count; });
  }

  void cancel(io::Read& read) noexcept override {
    change([&] { read.cancel_requested = true; });
  }

 private:
  struct Pending {
    io::Read* read;
    std::size_t number;
  };

  template <class Change>
  void change(const Change& apply) {
    const std::lock_guard lock(mutex_);
    apply();
    changed_.notify_all();
  }

  void start(io::Read& read) noexcept override {
    change([&] {
      pending_.push_back({&read, log_.size()});
      log_.push_back({log_.size(), read.source->name(), read.offset, read.needed_bytes});
      peak_in_flight_ = std::max(peak_in_flight_, pending_.size());
    });
  }

  bool picks(const Filter& filter, const Pending& pending) const { return filter && filter(log_[pending.number]); }

  std::vector<Pending>::iterator next_pending() {
    if (shuffled_) std::shuffle(pending_.begin(), pending_.end(), random_);
    return std::ranges::find_if(
        pending_, [&](const Pending& pending) { return pending.read->cancel_requested || !picks(held_, pending); });
  }

  void perform(const Pending& pending) {
    io::Read& read = *pending.read;
    if (read.cancel_requested || picks(failing_, pending)) {
      read.advance(read.cancel_requested ? -ECANCELED : -error_number_);
      return;
    }
    const std::size_t most = read.source->direct() ? round_up(most_bytes_, io::block_bytes) : most_bytes_;
    for (bool over = false; !over;) {
      if (most > 0) read.advance(-EINTR);
      const auto part = most > 0 ? read.rest().first(std::min(most, read.rest().size())) : read.rest();
      over = read.advance(read.source->read_some(read.rest_offset(), part));
    }
    if (picks(corrupted_, pending)) read.buffer[corrupt_position_ % read.needed_bytes] ^= std::byte{1};
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      if (next_pending() == pending_.end()) {
        changed_.wait(lock);
        continue;
      }
      if (const auto pause = delay_; shuffled_ || pause.count() > 0) {
        lock.unlock();
        std::this_thread::yield();  // lets reads gather, to be reordered
        std::this_thread::sleep_for(pause);
        lock.lock();
      }
      const auto next = next_pending();
      if (next == pending_.end()) continue;
      const Pending pending = *next;
      pending_.erase(next);
      perform(pending);
      lock.unlock();
      pending.read->handler->complete(*pending.read);
      lock.lock();
    }
  }

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::vector<Pending> pending_;
  std::vector<Entry> log_;
  std::size_t peak_in_flight_ = 0;

  bool shuffled_ = false;
  std::mt19937 random_;
  std::chrono::microseconds delay_{0};
  std::size_t most_bytes_ = 0;
  Filter held_, failing_, corrupted_;
  int error_number_ = EIO;
  std::size_t corrupt_position_ = 0;

  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace waste::test
