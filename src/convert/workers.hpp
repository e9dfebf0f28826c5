#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>

namespace waste::convert {

/// Runs `body` on the calling thread in an arena of at most `threads`, or of every core if that is 0.
void with_workers(std::size_t threads, const std::function<void()>& body);

/// Calls task(i) for each i below `count`, in parallel. Throws if one does, or if stopped.
void for_each_task(std::size_t count, const std::stop_token& stop, const std::function<void(std::size_t)>& task);

void throw_if_stopped(const std::stop_token& stop);

}  // namespace waste::convert
