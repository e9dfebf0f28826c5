#include "pipeline/trace/tracer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>

namespace waste::pipeline {
namespace {

unsigned thread_id(Track track) { return static_cast<unsigned>(track.kind) * 10000 + track.index + 1; }

std::string track_name(Track track) {
  if (track.kind == Track::Kind::model) return "model";
  return fmt::format("{} {}", track.kind == Track::Kind::worker ? "worker" : "read", track.index);
}

}  // namespace

struct Tracer::Event {
  const char* name;
  Clock::time_point start;
  std::int64_t amount;  ///< a span's nanoseconds, or a queue's length
  std::int32_t bank;
  std::int32_t expert;
  Track track;
};

Tracer::Tracer(std::size_t bytes) : events_(bytes) {}

void Tracer::record(const Event& event) {
  const auto events = events_.as<Event>();
  if (const std::size_t index = count_++; index < events.size()) events[index] = event;
}

void Tracer::span(const char* name, Track track, Clock::time_point start, Clock::time_point end, std::int32_t bank,
                  std::int32_t expert) {
  record({name, start, std::chrono::nanoseconds(end - start).count(), bank, expert, track});
}

void Tracer::queue_length(const char* name, std::size_t length) {
  record({name, Clock::now(), static_cast<std::int64_t>(length), -1, -1, {Track::Kind::queue}});
}

void Tracer::write(FunctionRef<void(std::string_view)> sink) const {
  const auto events = events_.as<Event>().first(std::min<std::size_t>(count_, events_.as<Event>().size()));
  sink(fmt::format(R"({{"otherData":{{"version":1,"dropped_events":{}}},"traceEvents":[)", count_ - events.size()));
  std::string text = R"({"name":"process_name","ph":"M","pid":1,"args":{"name":"waste-pipe"}})";
  std::set<unsigned> named;
  for (const Event& event : events) {
    const unsigned thread = thread_id(event.track);
    text +=
        fmt::format(",\n{{\"name\":\"{}\",\"pid\":1,\"ts\":{:.3f},", event.name, seconds(event.start - origin_) * 1e6);
    if (event.track.kind == Track::Kind::queue) {
      text += fmt::format(R"("ph":"C","args":{{"length":{}}}}})", event.amount);
    } else {
      text +=
          fmt::format(R"("ph":"X","tid":{},"dur":{:.3f},"args":{{)", thread, static_cast<double>(event.amount) / 1e3);
      if (event.bank >= 0) text += fmt::format(R"("bank":{})", event.bank);
      if (event.bank >= 0 && event.expert >= 0) text += fmt::format(R"(,"expert":{})", event.expert);
      text += "}}";
      if (named.insert(thread).second) {
        text += fmt::format(R"(,{{"name":"thread_name","ph":"M","pid":1,"tid":{},"args":{{"name":"{}"}}}})", thread,
                            track_name(event.track));
      }
    }
    if (text.size() > 65536) {
      sink(text);
      text.clear();
    }
  }
  sink(text + "]}\n");
}

}  // namespace waste::pipeline
