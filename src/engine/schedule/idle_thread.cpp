#include "engine/schedule/idle_thread.hpp"

#include <utility>

#include "io/threads.hpp"

namespace waste::engine {

IdleThread::IdleThread(std::chrono::milliseconds interval, std::function<void(const std::stop_token&)> chores)
    : thread_(io::start_thread([this, interval, work = std::move(chores), stop = stop_.get_token()] {
        std::unique_lock lock(mutex_);
        while (!stopped_.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
          try {
            work(stop);
          } catch (...) {  // NOLINT(bugprone-empty-catch): nothing depends on a chore
          }
        }
      })) {}

IdleThread::~IdleThread() {
  stop_.request_stop();
  thread_.join();
}

}  // namespace waste::engine
