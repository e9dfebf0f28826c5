#include "text/stop_scanner.hpp"

#include <algorithm>
#include <utility>

namespace waste::text {

StopScanner::StopScanner(std::vector<std::string> stop_strings) : stop_strings_(std::move(stop_strings)) {
  std::erase(stop_strings_, "");
}

std::string_view StopScanner::feed(std::string_view bytes) {
  if (stopped()) return {};
  characters_.feed(bytes, held_);

  std::pair end_and_start{std::string::npos, std::string::npos};
  for (const std::string& stop : stop_strings_) {
    const std::size_t start = held_.find(stop);
    if (start == std::string::npos || std::pair{start + stop.size(), start} >= end_and_start) continue;
    end_and_start = {start + stop.size(), start};
    match_ = stop;
  }
  return release(stopped() ? end_and_start.second : held_.size() - longest_open_match());
}

std::string_view StopScanner::flush() {
  if (stopped()) return {};
  characters_.flush(held_);
  return release(held_.size());
}

std::size_t StopScanner::longest_open_match() const {
  std::size_t longest = 0;
  for (const std::string_view stop : stop_strings_) {
    for (std::size_t length = std::min(held_.size(), stop.size() - 1); length > longest; --length) {
      if (held_.ends_with(stop.substr(0, length))) longest = length;
    }
  }
  return longest;
}

std::string_view StopScanner::release(std::size_t length) {
  released_.assign(held_, 0, length);
  held_.erase(0, length);
  return released_;
}

}  // namespace waste::text
