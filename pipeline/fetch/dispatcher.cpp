#include "pipeline/fetch/dispatcher.hpp"

#include <algorithm>
#include <utility>

namespace waste::pipeline {
namespace {

DriveSet drives_for(const Request& request) {
  return Drives::holding(*request.copies, request.offset + request.needed_bytes);
}

/// Pieces are about equal, so that none is tiny.
std::size_t piece_of(std::size_t bytes) {
  const std::size_t pieces = round_up(bytes, Dispatcher::piece_bytes) / Dispatcher::piece_bytes;
  return round_up((bytes + pieces - 1) / pieces, io::block_bytes);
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
    : monitor_(monitor),
      reader_(reader),
      options_(options),
      lanes_(options.io_depth),
      transfers_(transfers_per_lane * options.io_depth) {}

void Dispatcher::attach(Feed& feed) { feeds_.push_back(&feed); }

void Dispatcher::detach(Feed& feed, Monitor::Lock& lock) {
  std::erase(feeds_, &feed);
  cancel(feed);
  pump();
  while (in_flight(feed) > 0) monitor_.wait(lock);
}

void Dispatcher::pump() {
  for (Transfer& transfer : transfers_) {
    if (transfer.feed != nullptr && transfer.reads == 0 && !transfer.has_more()) settle(transfer);
  }
  for (Lane& lane : lanes_) {
    if (lane.transfer == nullptr && !fill(lane)) break;
  }
  monitor_.reading.set(std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.transfer != nullptr; }));
}

bool Dispatcher::fill(Lane& lane) {
  for (const Urgency urgency : {Urgency::demand, Urgency::ahead, Urgency::hint}) {
    const bool is_hint = urgency == Urgency::hint;
    if (is_hint && !has_lane_for_hint()) break;
    Transfer* transfer = unfinished(urgency);
    while (transfer == nullptr && (!is_hint || may_open_hint()) && open(urgency) != nullptr) {
      transfer = unfinished(urgency);
    }
    if (transfer == nullptr) continue;
    submit(*transfer, lane);
    return true;
  }
  return false;
}

bool Dispatcher::has_lane_for_hint() const {
  const auto hints = std::ranges::count_if(
      lanes_, [](const Lane& lane) { return lane.transfer != nullptr && lane.urgency == Urgency::hint; });
  return hints == 0 || static_cast<std::size_t>(hints) + 1 < lanes_.size();
}

// A hint is chosen as late as can be: when some drive has room for it, and has no hint to finish first.
bool Dispatcher::may_open_hint() const {
  DriveSet taken;
  std::size_t hints = 0;
  std::size_t waiting = 0;
  for (const Transfer& transfer : transfers_) {
    if (transfer.feed == nullptr || transfer.urgency != Urgency::hint) continue;
    ++hints;
    if (!transfer.has_more()) continue;
    ++waiting;
    taken.set(transfer.outcome.drive);
  }
  return hints < lanes_.size() && waiting < drives_.count() && drives_.any_runs_short(~taken);
}

Dispatcher::Transfer* Dispatcher::unfinished(Urgency urgency) {
  const auto found = std::ranges::find_if(transfers_, [&](const Transfer& transfer) {
    return transfer.has_more() && transfer.urgency == urgency &&
           (urgency != Urgency::hint || drives_.runs_short(transfer.outcome.drive));
  });
  return found != transfers_.end() ? &*found : nullptr;
}

Dispatcher::Transfer* Dispatcher::open(Urgency urgency) {
  const auto transfer = std::ranges::find(transfers_, nullptr, &Transfer::feed);
  // Latest first: a trunk extent that is awaited holds up the experts too.
  for (auto feed = feeds_.rbegin(); feed != feeds_.rend() && transfer != transfers_.end(); ++feed) {
    if (const auto request = (*feed)->next(urgency)) {
      *transfer = {*feed, *request, urgency};
      begin_attempt(*transfer);
      return &*transfer;
    }
  }
  return nullptr;
}

void Dispatcher::begin_attempt(Transfer& transfer) {
  const Request& request = transfer.request;
  const DriveSet all = drives_for(request);
  const DriveSet untried = all & ~request.avoid;
  drives_.note_present(all);
  transfer.outcome = {.drive = drives_.choose(untried.any() ? untried : all, request.needed_bytes, Clock::now())};
  transfer.issued_bytes = 0;
  ++transfer.attempts;
}

void Dispatcher::submit(Transfer& transfer, Lane& lane) {
  const Request& request = transfer.request;
  const std::size_t first = transfer.issued_bytes;
  const std::size_t rest = request.needed_bytes - first;
  const std::size_t bytes = transfer.urgency == Urgency::hint ? std::min(rest, piece_of(request.needed_bytes)) : rest;
  transfer.issued_bytes += bytes;
  ++transfer.reads;

  lane.transfer = &transfer;
  lane.urgency = transfer.urgency;
  lane.began = Clock::now();
  lane.source = (*request.copies)[transfer.outcome.drive].get();
  lane.offset = request.offset + first;
  lane.buffer = request.buffer.subspan(first, bytes < rest ? bytes : std::dynamic_extent);
  lane.needed_bytes = bytes;
  lane.handler = this;
  drives_.begin_read(transfer.outcome.drive, bytes, lane.began);
  reader_.submit(lane);
}

void Dispatcher::cancel(const Feed& feed, std::optional<std::size_t> tag) {
  for (Transfer& transfer : transfers_) {
    if (transfer.feed != &feed || (tag && transfer.request.tag != *tag)) continue;
    transfer.abandoned = true;
    if (transfer.has_more()) transfer.outcome.status = io::Read::Status::cancelled;
    for (Lane& lane : lanes_) {
      if (lane.transfer == &transfer) reader_.cancel(lane);
    }
  }
}

void Dispatcher::hasten(const Feed& feed, std::size_t tag) {
  for (Transfer& transfer : transfers_) {
    if (transfer.feed == &feed && transfer.request.tag == tag) transfer.urgency = Urgency::demand;
  }
}

// Every copy gets a try, and an error that may pass gets two more.
bool Dispatcher::should_retry(const Transfer& transfer) const {
  const DriveSet all = drives_for(transfer.request);
  return (all & ~transfer.request.avoid).any() ||
         (transfer.outcome.status == io::Read::Status::failed && transfer.attempts < all.count() + 2);
}

void Dispatcher::settle(Transfer& transfer) {
  Outcome& outcome = transfer.outcome;
  if (!outcome.ok() && transfer.abandoned) outcome.status = io::Read::Status::cancelled;
  if (!outcome.ok() && !outcome.cancelled()) {
    drives_.penalise(outcome.drive);
    transfer.request.avoid.set(outcome.drive);
    if (should_retry(transfer)) {
      ++monitor_.stats.reads_retried;
      return begin_attempt(transfer);
    }
  }
  std::exchange(transfer.feed, nullptr)->finished(transfer.request, outcome);
  monitor_.announce();
}

void Dispatcher::account(const Lane& lane) {
  const auto now = Clock::now();
  drives_.end_read(lane.transfer->outcome.drive, lane.needed_bytes, lane.status == io::Read::Status::ok, now);
  monitor_.stats.bytes_read += lane.done_bytes;
  if (monitor_.tracer == nullptr) return;
  const Track track{Track::Kind::read, static_cast<std::uint16_t>(&lane - lanes_.data())};
  if (const auto& id = lane.transfer->request.expert) {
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
  Transfer& transfer = *std::exchange(lane.transfer, nullptr);
  --transfer.reads;
  if (transfer.outcome.ok()) transfer.outcome = {lane.status, lane.error_number, transfer.outcome.drive};
  pump();
}

std::size_t Dispatcher::in_flight(const Feed& feed) const {
  return std::ranges::count(transfers_, &feed, &Transfer::feed);
}

}  // namespace waste::pipeline
