#include "convert/read_ahead.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

namespace waste::convert {
namespace {

std::uint64_t largest_fetch(std::span<const Step> steps) {
  std::uint64_t largest = 1;
  for (const Step& step : steps) largest = std::max(largest, step.source_bytes());
  return largest;
}

}  // namespace

void require_steps_fit(std::span<const Step> steps, const container::Manifest& manifest) {
  for (const Step& step : steps) {
    if (fits_in_memory(step, manifest, encode_limit_bytes)) continue;
    fail(ErrorCode::unsupported, "{} is too large to convert within 4 GiB of memory", step.blocks[0].name);
  }
}

StoppableSource::StoppableSource(const std::string& name, const std::stop_token& stop, Notes on_note,
                                 const checkpoint::Origin& earlier)
    : on_stop_(stop, [this] { downloads_.request_stop(); }),
      source_(checkpoint::open_source(name, downloads_.get_token(), std::move(on_note), earlier)) {}

ReadAhead::ReadAhead(const checkpoint::Checkpoint& checkpoint, std::span<const Step> steps, std::stop_source downloads)
    : steps_(steps),
      downloads_(std::move(downloads)),
      buffers_(
          std::clamp<std::size_t>(fetch_limit_bytes / largest_fetch(steps), 1, 1 + checkpoint.source().connections()),
          checkpoint::FetchedBlocks(checkpoint)) {}

ReadAhead::~ReadAhead() {
  if (!fetching_.empty()) downloads_.request_stop();
}

const checkpoint::FetchedBlocks& ReadAhead::next() {
  for (; started_ < std::min(steps_.size(), taken_ + buffers_.size()); ++started_) {
    fetching_.push_back(std::async(std::launch::async, [this, index = started_] {
      buffers_[index % buffers_.size()].fetch(steps_[index].blocks);
    }));
  }
  fetching_.front().get();
  fetching_.pop_front();
  return buffers_[taken_++ % buffers_.size()];
}

}  // namespace waste::convert
