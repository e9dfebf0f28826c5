#include "pipeline/fetch/dispatcher.hpp"

#include <algorithm>
#include <utility>

namespace waste::pipeline {
namespace {

DriveSet drives_for(const Request& request) {
  return Drives::holding(*request.copies, request.offset + request.needed_bytes);
}

}  // namespace

std::exception_ptr read_failure(const Request& request, const Outcome& outcome) noexcept {
  try {
    throw(*request.copies)[outcome.drive]->read_error(outcome.error_number, request.offset + request.needed_bytes);
  } catch (...) {
    return std::current_exception();  // std::bad_alloc, if even the message could not be made
  }
}

Dispatcher::Dispatcher(Monitor& monitor, io::Reader& reader, const PipelineOptions& options)
    : monitor_(monitor), reader_(reader), options_(options), lanes_(options.io_depth) {}

void Dispatcher::attach(Feed& feed) { feeds_.push_back(&feed); }

void Dispatcher::detach(Feed& feed, Monitor::Lock& lock) {
  std::erase(feeds_, &feed);
  cancel(feed);
  while (in_flight(feed) > 0) monitor_.wait(lock);
}

void Dispatcher::pump() {
  for (Lane& lane : lanes_) {
    if (lane.feed == nullptr && !fill(lane)) break;
  }
  monitor_.reading.set(std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.feed != nullptr; }));
}

bool Dispatcher::fill(Lane& lane) {
  for (const Urgency urgency : {Urgency::demand, Urgency::ahead, Urgency::hint}) {
    // Latest first: a trunk extent that is awaited holds up the experts too.
    for (auto feed = feeds_.rbegin(); feed != feeds_.rend(); ++feed) {
      const auto request = (*feed)->next(urgency);
      if (!request) continue;
      lane.feed = *feed;
      lane.request = *request;
      lane.urgency = urgency;
      lane.attempts = 0;
      lane.abandoned = false;
      submit(lane);
      return true;
    }
  }
  return false;
}

void Dispatcher::submit(Lane& lane) {
  const Request& request = lane.request;
  const DriveSet all = drives_for(request);
  const DriveSet untried = all & ~request.avoid;
  lane.began = Clock::now();
  lane.drive = drives_.choose(untried.any() ? untried : all, request.needed_bytes, lane.began);
  drives_.begin_read(lane.drive, request.needed_bytes, lane.began);
  ++lane.attempts;

  lane.source = (*request.copies)[lane.drive].get();
  lane.offset = request.offset;
  lane.buffer = request.buffer;
  lane.needed_bytes = request.needed_bytes;
  lane.handler = this;
  reader_.submit(lane);
}

void Dispatcher::cancel(const Feed& feed, std::optional<std::size_t> tag) {
  for (Lane& lane : lanes_) {
    if (lane.feed != &feed || (tag && lane.request.tag != *tag)) continue;
    lane.abandoned = true;
    reader_.cancel(lane);
  }
}

// Every copy gets a try, and an error that may pass gets two more.
bool Dispatcher::should_retry(const Lane& lane) const {
  const DriveSet all = drives_for(lane.request);
  return (all & ~lane.request.avoid).any() ||
         (lane.status == io::Read::Status::failed && lane.attempts < all.count() + 2);
}

void Dispatcher::account(const Lane& lane) {
  const auto now = Clock::now();
  drives_.end_read(lane.drive, lane.needed_bytes, lane.status == io::Read::Status::ok, now);
  monitor_.stats.bytes_read += lane.done_bytes;
  if (monitor_.tracer == nullptr) return;
  const Track track{Track::Kind::read, static_cast<std::uint16_t>(&lane - lanes_.data())};
  if (const auto& id = lane.request.expert) {
    constexpr std::array names{"demand", "read ahead", "hint"};
    monitor_.tracer->span(names[static_cast<std::size_t>(lane.urgency)], track, lane.began, now,
                          static_cast<std::int32_t>(id->bank), static_cast<std::int32_t>(id->expert));
  } else {
    monitor_.tracer->span("trunk", track, lane.began, now);
  }
}

void Dispatcher::complete(io::Read& read) noexcept {
  Lane& lane = static_cast<Lane&>(read);
  const Monitor::Lock lock(monitor_);
  account(lane);
  Outcome outcome{lane.status, lane.error_number, lane.drive};
  if (!outcome.ok() && lane.abandoned) outcome.status = io::Read::Status::cancelled;
  if (!outcome.ok() && !outcome.cancelled()) {
    drives_.penalise(lane.drive);
    lane.request.avoid.set(lane.drive);
    if (should_retry(lane)) {
      ++monitor_.stats.reads_retried;
      return submit(lane);
    }
  }
  std::exchange(lane.feed, nullptr)->finished(lane.request, outcome);
  pump();
  monitor_.announce();
}

std::size_t Dispatcher::in_flight(const Feed& feed) const { return std::ranges::count(lanes_, &feed, &Lane::feed); }

std::size_t Dispatcher::in_flight(Urgency urgency) const {
  return std::ranges::count_if(lanes_, [&](const Lane& lane) { return lane.feed && lane.urgency == urgency; });
}

double Dispatcher::backlog_s(Urgency urgency) const {
  std::size_t bytes = 0;
  for (const Lane& lane : lanes_) {
    if (lane.feed != nullptr && lane.urgency == urgency) bytes += lane.request.needed_bytes;
  }
  return service_s(bytes);
}

}  // namespace waste::pipeline
