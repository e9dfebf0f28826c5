#include "io/reader.hpp"

#include <cerrno>
#include <chrono>
#include <thread>

namespace waste::io {

bool Read::advance(std::int64_t result) {
  const auto end = [this](Status how, int number = 0) {
    status = how;
    error_number = number;
    return true;
  };
  // EAGAIN says that the kernel is short of something just now, and nothing about the drive.
  constexpr unsigned most_deferrals = 1000;
  if (result == -EINTR || (result == -EAGAIN && ++deferrals <= most_deferrals)) return false;
  if (result == -ECANCELED) return end(Status::cancelled);
  if (result < 0) return end(Status::failed, static_cast<int>(-result));

  const std::size_t reached = done_bytes + static_cast<std::size_t>(result);
  if (reached >= needed_bytes) {
    done_bytes = reached;
    return end(Status::ok);
  }
  // A direct read can only resume on a block, and stops inside one only at the end of the file.
  const std::size_t resume = source->direct() ? round_down(reached, block_bytes) : reached;
  if (resume == done_bytes) return end(Status::truncated);
  done_bytes = resume;
  return false;
}

void Read::finish_blocking() {
  while (!advance(cancel_requested ? -ECANCELED : source->read_some(rest_offset(), rest()))) {
    if (deferrals > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace waste::io
