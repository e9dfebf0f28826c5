#pragma once

#include <cstddef>
#include <functional>
#include <thread>

namespace waste::io {

/// Throws Error, with ErrorCode::out_of_memory and the limits to look at, if the system refuses.
std::thread start_thread(std::function<void()> body);

/// Throws as start_thread() does unless `count` more threads can run at once. Call it before oneTBB starts its own,
/// since it ends the process if one of them is refused.
void require_threads(std::size_t count);

}  // namespace waste::io
