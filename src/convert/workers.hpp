#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>

namespace waste::convert {

/// `asked`, or if that is 0 as many as a CPU quota, in cores, keeps busy; never more than `processors`.
std::size_t count_workers(std::size_t asked, std::size_t processors, std::optional<double> quota);

/// Runs `body` on the calling thread in an arena of count_workers() for `threads`.
void with_workers(std::size_t threads, const std::function<void()>& body);

/// Inside with_workers(): how many there are, and which of them is calling.
std::size_t worker_count();
std::size_t worker_index();

/// Calls task(i) for each i below `count`, in parallel. Throws if one does, or if stopped.
void for_each_task(std::size_t count, const std::stop_token& stop, const std::function<void(std::size_t)>& task);

void throw_if_stopped(const std::stop_token& stop);

}  // namespace waste::convert
