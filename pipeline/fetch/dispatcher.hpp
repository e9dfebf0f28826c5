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
  ahead,   ///< certain to be needed
  hint,    ///< predicted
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
  static std::size_t bytes(const PipelineOptions& options) { return options.io_depth * sizeof(Lane); }
  Dispatcher(Monitor& monitor, io::Reader& reader, const PipelineOptions& options);

  Monitor& monitor() const { return monitor_; }
  const PipelineOptions& options() const { return options_; }

  void attach(Feed& feed);
  /// Cancels the feed's reads and waits for their buffers.
  void detach(Feed& feed, Monitor::Lock& lock);

  /// Starts every read that can start. Call after any change that may allow one.
  void pump();
  void cancel(const Feed& feed, std::optional<std::size_t> tag = {});

  std::size_t in_flight(const Feed& feed) const;
  std::size_t in_flight(Urgency urgency) const;
  /// How long the disk takes over a read of this size, and over the reads of an urgency now in flight.
  double service_s(std::size_t bytes) const { return drives_.service_s(bytes); }
  double backlog_s(Urgency urgency) const;

 private:
  struct Lane : io::Read {
    Feed* feed = nullptr;  ///< null when free
    Request request;
    Urgency urgency = Urgency::demand;
    std::size_t drive = 0;
    std::size_t attempts = 0;
    bool abandoned = false;
    Clock::time_point began;
  };

  bool fill(Lane& lane);
  void submit(Lane& lane);
  bool should_retry(const Lane& lane) const;
  void account(const Lane& lane);
  void complete(io::Read& read) noexcept override;

  Monitor& monitor_;
  io::Reader& reader_;
  const PipelineOptions& options_;
  std::vector<Lane> lanes_;
  std::vector<Feed*> feeds_;
  Drives drives_;
};

}  // namespace waste::pipeline
