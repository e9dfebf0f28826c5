#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "io/memory.hpp"
#include "pipeline/function_ref.hpp"

namespace waste::pipeline {

using Clock = std::chrono::steady_clock;

inline double seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

/// A row of the timeline.
struct Track {
  enum class Kind : std::uint8_t { model, worker, read, queue };
  Kind kind = Kind::model;
  std::uint16_t index = 0;
};

/// Records a timeline in bounded memory: once full, it counts what it drops. Recording is thread-safe.
/// Names are string literals that need no escaping in JSON.
class Tracer {
 public:
  static constexpr std::size_t default_bytes = std::size_t{16} << 20;

  explicit Tracer(std::size_t bytes = default_bytes);

  /// `bank` and `expert` label the span unless negative.
  void span(const char* name, Track track, Clock::time_point start, Clock::time_point end, std::int32_t bank = -1,
            std::int32_t expert = -1);
  void queue_length(const char* name, std::size_t length);

  /// Gives Chrome trace JSON, which Perfetto opens, a piece at a time. Nothing may be recording.
  void write(FunctionRef<void(std::string_view)> sink) const;

 private:
  struct Event;
  void record(const Event& event);

  io::Memory events_;
  std::atomic<std::size_t> count_ = 0;
  Clock::time_point origin_ = Clock::now();
};

/// Records its own lifetime on the model's track. Does nothing without a tracer.
class TraceSpan {
 public:
  TraceSpan(Tracer* tracer, const char* name, std::int32_t bank = -1)
      : tracer_(tracer), name_(name), bank_(bank), start_(tracer ? Clock::now() : Clock::time_point{}) {}
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan() {
    if (tracer_) tracer_->span(name_, {}, start_, Clock::now(), bank_);
  }

 private:
  Tracer* tracer_;
  const char* name_;
  std::int32_t bank_;
  Clock::time_point start_;
};

}  // namespace waste::pipeline
