#pragma once

#include <cstddef>
#include <deque>
#include <future>
#include <span>
#include <stop_token>
#include <vector>

#include "convert/steps.hpp"

namespace waste::convert {

/// A source whose downloads end when the user stops, or when its reader gives up.
class StoppableSource {
 public:
  StoppableSource(const std::string& name, const std::stop_token& stop, Notes on_note = {},
                  const checkpoint::Origin& earlier = {});

  const checkpoint::Source& get() const { return *source_; }
  std::stop_source downloads() const { return downloads_; }

 private:
  std::stop_source downloads_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::unique_ptr<checkpoint::Source> source_;
};

/// Fetches the blocks of coming steps on other threads while the caller works on the present one.
class ReadAhead {
 public:
  /// `downloads` is what the checkpoint's source stops on. Destroying this before the last step requests that stop.
  ReadAhead(const checkpoint::Checkpoint& checkpoint, std::span<const Step> steps, std::stop_source downloads);
  ~ReadAhead();

  /// The blocks of each step in turn, valid until the next call. Throws what fetching them threw.
  const checkpoint::FetchedBlocks& next();

 private:
  std::span<const Step> steps_;
  std::stop_source downloads_;
  std::vector<checkpoint::FetchedBlocks> buffers_;
  std::size_t started_ = 0;
  std::size_t taken_ = 0;
  std::deque<std::future<void>> fetching_;
};

/// Throws if one step alone would take the converter past its memory limit.
void require_steps_fit(std::span<const Step> steps, const container::Manifest& manifest);

}  // namespace waste::convert
