#include "io/threads.hpp"

#include <fmt/format.h>

#include <exception>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

#include "io/error.hpp"

namespace waste::io {

std::thread start_thread(std::function<void()> body) {
  try {
    return std::thread(std::move(body));
  } catch (const std::system_error& error) {
    throw Error(ErrorCode::out_of_memory,
                fmt::format("cannot start a thread: {}; lower --threads or --io-threads, or raise the limit on "
                            "processes (ulimit -u) or on address space (ulimit -v)",
                            error.code().message()));
  }
}

void require_threads(std::size_t count) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  std::exception_ptr failure;
  std::mutex gate;
  try {
    const std::lock_guard closed(gate);
    while (threads.size() < count) threads.push_back(start_thread([&gate] { const std::lock_guard pass(gate); }));
  } catch (...) {
    failure = std::current_exception();
  }
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace waste::io
