#include "pipeline/fetch/trunk_stream.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "io/memory.hpp"
#include "pipeline/fetch/dispatcher.hpp"
#include "pipeline/validation.hpp"

namespace waste::pipeline {

/// Positions count extents through lap after lap of the list. Those from wanted_ up to unread_ are in buffers.
class TrunkStream::Ring final : Feed {
 public:
  Ring(Dispatcher& dispatcher, Copies file, std::vector<Extent> extents, Limits limits)
      : dispatcher_(dispatcher),
        monitor_(dispatcher.monitor()),
        file_(std::move(file)),
        extents_(std::move(extents)),
        is_cyclic_(!extents_.empty()),
        limits_(limits),
        buffer_bytes_(buffer_bytes(limits.extent_bytes)),
        memory_(limits.buffers * buffer_bytes_, is_cyclic_ ? io::Memory::Pages::huge : io::Memory::Pages::normal),
        buffers_(limits.buffers) {
    extents_.reserve(limits.extents);
    const Monitor::Lock lock(monitor_);
    dispatcher_.attach(*this);
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() {
    Monitor::Lock lock(monitor_);
    dispatcher_.detach(*this, lock);
  }

  void start(std::span<const Extent> extents) {
    const auto fits = [&](const Extent& extent) { return extent.bytes <= limits_.extent_bytes; };
    if (is_cyclic_ || extents.size() > limits_.extents || !std::ranges::all_of(extents, fits)) {
      throw std::invalid_argument("the extents are beyond the trunk stream's limits");
    }
    const Monitor::Lock lock(monitor_);
    skip_to(unread_);
    extents_.assign(extents.begin(), extents.end());
    wanted_ = unread_ = 0;
    begun_ = !extents.empty();
    dispatcher_.pump();
  }

  Lease acquire(std::size_t index, CancelCheck cancelled) {
    if (index >= extents_.size()) throw std::invalid_argument("no such extent of the trunk");
    Monitor::Lock lock(monitor_);
    if (std::ranges::all_of(buffers_, [](const Buffer& buffer) { return buffer.state == State::leased; })) {
      throw std::invalid_argument("every buffer of the trunk stream is leased");
    }
    skip_to(wanted_ + (index + extents_.size() - wanted_ % extents_.size()) % extents_.size());
    const std::size_t found = await(cancelled, lock);
    buffers_[found].state = State::leased;
    ++wanted_;
    begun_ = is_cyclic_ || index + 1 < extents_.size();
    dispatcher_.pump();
    const Extent& extent = extents_[index];
    return {*this, found,
            memory_.bytes().subspan(found * buffer_bytes_ + extent.offset % io::block_bytes, extent.bytes)};
  }

  std::size_t copies() const { return file_.size(); }
  std::size_t drive_of(const Lease& lease) const { return buffers_[lease.ring_.get_deleter().buffer].drive; }
  const io::Source& source_of(const Lease& lease) const { return *file_[drive_of(lease)]; }

  /// Drops all that was read ahead. From now on `bad` drives are used only where no other has the bytes.
  void read_again(std::size_t index, DriveSet bad) {
    const Monitor::Lock lock(monitor_);
    avoid_ = bad;
    ++monitor_.stats.reads_retried;
    restart_at(index);
  }

  void release(std::size_t buffer) {
    const Monitor::Lock lock(monitor_);
    buffers_[buffer] = {};
    dispatcher_.pump();
  }

 private:
  enum class State { free, loading, loaded, leased };

  struct Buffer {
    State state = State::free;
    std::optional<std::uint64_t> position;  ///< empty for a read that is no longer wanted
    bool is_early = false;
    std::exception_ptr failure;
    std::size_t drive = 0;
  };

  /// A lap on, so that asking again reads again.
  void restart_at(std::size_t index) {
    skip_to(round_up(unread_, extents_.size()) + index);
    begun_ = false;
  }

  void skip_to(std::uint64_t position) {
    wanted_ = position;
    unread_ = std::max(unread_, position);
    for (std::size_t index = 0; index < buffers_.size(); ++index) {
      Buffer& buffer = buffers_[index];
      if (buffer.state == State::leased || !buffer.position || *buffer.position >= position) continue;
      if (buffer.state == State::loading) dispatcher_.cancel(*this, index);
      buffer = {buffer.state == State::loading ? State::loading : State::free};
    }
  }

  /// The buffer that holds wanted_.
  std::size_t await(CancelCheck cancelled, Monitor::Lock& lock) {
    struct Awaiting {
      Ring& ring;
      ~Awaiting() {
        ring.awaiting_ = false;
        ring.monitor_.starved.set(false);
      }
    } const guard{*this};
    begun_ = awaiting_ = true;
    dispatcher_.pump();
    for (;;) {
      const auto buffer = std::ranges::find(buffers_, std::optional(wanted_), &Buffer::position);
      if (buffer != buffers_.end() && buffer->state == State::loaded) {
        const auto failure = buffer->failure;
        if (!failure) return static_cast<std::size_t>(buffer - buffers_.begin());
        // A read made ahead may have failed long ago, on a file that has since been mended.
        const bool is_stale = buffer->is_early;
        restart_at(wanted_ % extents_.size());
        if (!is_stale) std::rethrow_exception(failure);
        begun_ = true;
        dispatcher_.pump();
      }
      if (cancelled && cancelled()) throw Cancelled();
      monitor_.starved.set(true);
      monitor_.wait(lock);
    }
  }

  bool may_start(Urgency urgency) const {
    if (urgency == Urgency::demand) return awaiting_ && unread_ == wanted_;
    if (urgency != Urgency::ahead || !begun_ || dispatcher_.options().serial) return false;
    // Two large reads ahead keep the disk busy, and leave little for an expert's demand to wait behind.
    return is_cyclic_ ? dispatcher_.in_flight(*this) < 2 : unread_ / extents_.size() == wanted_ / extents_.size();
  }

  std::optional<Request> next(Urgency urgency) noexcept override {
    if (!may_start(urgency)) return std::nullopt;
    const auto buffer = std::ranges::find(buffers_, State::free, &Buffer::state);
    if (buffer == buffers_.end()) return std::nullopt;
    const auto index = static_cast<std::size_t>(buffer - buffers_.begin());
    const Extent& extent = extents_[unread_ % extents_.size()];
    *buffer = {State::loading, unread_++, urgency != Urgency::demand};
    const std::size_t lead = extent.offset % io::block_bytes;
    return Request{
        .copies = &file_,
        .offset = extent.offset - lead,
        .buffer = memory_.bytes().subspan(index * buffer_bytes_, round_up(lead + extent.bytes, io::block_bytes)),
        .needed_bytes = lead + extent.bytes,
        .tag = index,
        .avoid = avoid_};
  }

  void finished(const Request& request, const Outcome& outcome) noexcept override {
    Buffer& buffer = buffers_[request.tag];
    buffer.state = buffer.position ? State::loaded : State::free;
    buffer.drive = outcome.drive;
    if (buffer.position && !outcome.ok()) buffer.failure = read_failure(request, outcome);
  }

  Dispatcher& dispatcher_;
  Monitor& monitor_;
  Copies file_;
  std::vector<Extent> extents_;
  bool is_cyclic_;
  Limits limits_;
  std::size_t buffer_bytes_;
  io::Memory memory_;
  std::vector<Buffer> buffers_;
  DriveSet avoid_;
  std::uint64_t wanted_ = 0;
  std::uint64_t unread_ = 0;
  bool begun_ = false;
  bool awaiting_ = false;
};

void TrunkStream::Lease::Release::operator()(Ring* ring) const { ring->release(buffer); }

std::size_t TrunkStream::buffer_bytes(std::size_t largest_extent_bytes) {
  return round_up(largest_extent_bytes, io::block_bytes) + io::block_bytes;
}

TrunkStream::TrunkStream(Pipeline& pipeline, Copies file, std::vector<Extent> extents, std::size_t buffers,
                         ExtentCheck check)
    : check_(std::move(check)) {
  validate(file);
  if (extents.empty() || buffers == 0) throw std::invalid_argument("a trunk stream needs an extent and a buffer");
  const Limits limits{extents.size(), std::ranges::max(extents, {}, &Extent::bytes).bytes, buffers};
  ring_ = std::make_unique<Ring>(pipeline.dispatcher(), std::move(file), std::move(extents), limits);
}

TrunkStream::TrunkStream(Pipeline& pipeline, Copies file, Limits limits, ExtentCheck check) : check_(std::move(check)) {
  validate(file);
  if (limits.buffers == 0) throw std::invalid_argument("a trunk stream needs a buffer");
  ring_ = std::make_unique<Ring>(pipeline.dispatcher(), std::move(file), std::vector<Extent>(), limits);
}

TrunkStream::~TrunkStream() = default;

void TrunkStream::start(std::span<const Extent> extents) { ring_->start(extents); }

TrunkStream::Lease TrunkStream::acquire(std::size_t index, CancelCheck cancelled) {
  DriveSet bad;
  for (std::size_t failed_checks = 0;; ++failed_checks) {
    Lease lease = ring_->acquire(index, cancelled);
    try {
      if (check_) check_(index, lease.bytes(), ring_->source_of(lease));
      return lease;
    } catch (const std::exception&) {
      bad.set(ring_->drive_of(lease));
      ring_->read_again(index, bad);
      if (failed_checks == ring_->copies()) throw;
    }
  }
}

}  // namespace waste::pipeline
