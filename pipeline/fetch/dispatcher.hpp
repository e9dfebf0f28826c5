#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <vector>

#include "io/reader.hpp"
#include "pipeline/fetch/drives.hpp"
#include "pipeline/monitor.hpp"
#include "waste/pipeline_options.hpp"

namespace waste::pipeline {

/// Reads start in this order.
enum class Urgency {
  demand,  ///< the computation needs it now
  ahead,   ///< certain to be needed, or nearly
  hint,    ///< predicted; read in pieces, so that it can be overtaken or dropped part of the way
};

/// A read whose buffer is already reserved.
struct Request {
  const Copies* copies = nullptr;
  std::uint64_t offset = 0;
  std::span<std::byte> buffer;
  std::size_t needed_bytes = 0;
  std::size_t tag = 0;             ///< the feed's name for it
  DriveSet avoid;                  ///< drives to use only if there is no other
  std::optional<ExpertId> expert;  ///< labels the trace
};

struct Outcome {
  io::Read::Status status = io::Read::Status::ok;
  int error_number = 0;
  std::size_t drive = 0;

  bool ok() const { return status == io::Read::Status::ok; }
  bool cancelled() const { return status == io::Read::Status::cancelled; }
};

/// The io::Error of a read that failed or was cut short.
std::exception_ptr read_failure(const Request& request, const Outcome& outcome) noexcept;

/// Something that wants reads. It is asked when one can start, so a read is chosen at the last moment.
/// Called with the monitor locked, on any thread.
class Feed {
 public:
  virtual std::optional<Request> next(Urgency urgency) noexcept = 0;
  virtual void finished(const Request& request, const Outcome& outcome) noexcept = 0;

 protected:
  ~Feed() = default;
};

/// Shares the reads in flight between feeds, spreads them over drives and retries those that fail.
/// Every call needs the monitor locked.
class Dispatcher final : io::ReadHandler {
 public:
  /// The most that one read for a hint takes.
  static constexpr std::size_t piece_bytes = std::size_t{1} << 20;

  static std::size_t bytes(const PipelineOptions& options) {
    return options.io_depth * (sizeof(Lane) + transfers_per_lane * sizeof(Transfer));
  }
  Dispatcher(Monitor& monitor, io::Reader& reader, const PipelineOptions& options);

  Monitor& monitor() const { return monitor_; }
  const PipelineOptions& options() const { return options_; }

  void attach(Feed& feed);
  /// Cancels the feed's reads and waits for their buffers.
  void detach(Feed& feed, Monitor::Lock& lock);

  /// Starts every read that can start. Call after any change that may allow one, and after cancel() and hasten().
  void pump();
  void cancel(const Feed& feed, std::optional<std::size_t> tag = {});
  /// Makes what is left of a request a demand.
  void hasten(const Feed& feed, std::size_t tag);

  /// The requests that the feed has made and that are not finished.
  std::size_t in_flight(const Feed& feed) const;
  /// How long the drives take over this much.
  double service_s(std::size_t bytes) const { return drives_.service_s(bytes); }

 private:
  /// Hints between two pieces hold no lane.
  static constexpr std::size_t transfers_per_lane = 2;

  /// A request under way. All of an attempt comes from one drive, which a failed check can then blame.
  struct Transfer {
    Feed* feed = nullptr;  ///< null when free
    Request request;
    Urgency urgency = Urgency::demand;
    Outcome outcome;
    std::size_t attempts = 0;
    std::size_t issued_bytes = 0;
    std::size_t reads = 0;  ///< in flight
    bool abandoned = false;

    bool has_more() const { return feed != nullptr && outcome.ok() && issued_bytes < request.needed_bytes; }
  };

  struct Lane : io::Read {
    Transfer* transfer = nullptr;  ///< null when free
    Urgency urgency = Urgency::demand;
    Clock::time_point began;
  };

  bool fill(Lane& lane);
  bool has_lane_for_hint() const;
  bool may_open_hint() const;
  Transfer* unfinished(Urgency urgency);
  Transfer* open(Urgency urgency);
  void begin_attempt(Transfer& transfer);
  void submit(Transfer& transfer, Lane& lane);
  bool should_retry(const Transfer& transfer) const;
  void settle(Transfer& transfer);
  void account(const Lane& lane);
  void complete(io::Read& read) noexcept override;

  Monitor& monitor_;
  io::Reader& reader_;
  const PipelineOptions& options_;
  std::vector<Lane> lanes_;
  std::vector<Transfer> transfers_;
  std::vector<Feed*> feeds_;
  Drives drives_;
};

}  // namespace waste::pipeline
