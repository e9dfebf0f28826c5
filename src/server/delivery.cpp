#include "server/delivery.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "server/http/body_writer.hpp"

namespace waste::server {
namespace {

using SilenceClock = std::chrono::steady_clock;

constexpr std::chrono::seconds longest_stream_silence{1};

/// The official clients say how long they will wait for a byte. Others are taken to wait for Node's 300 s or more.
std::chrono::duration<double> longest_wait_for_a_byte(const Exchange& exchange) {
  double seconds = 120;
  for (const char* name : {"X-Stainless-Read-Timeout", "X-Stainless-Timeout"}) {
    const double stated = std::strtod(std::string(exchange.header(name)).c_str(), nullptr);
    if (stated > 0) seconds = std::min(seconds, stated / 3);
  }
  return std::chrono::duration<double>(seconds);
}

void begin_events(Call& call, Responder& responder, std::size_t prompt_tokens) {
  call.set_header("Cache-Control", "no-cache");
  call.set_header("X-Accel-Buffering", "no");  // for nginx
  call.begin_stream(responder.stream_type());
  call.write(responder.begin_stream(prompt_tokens));
}

}  // namespace

void EarlyReply::keep_client(const std::function<Parsed()>& read_request) {
  constexpr std::chrono::duration<double> longest_wait_for_a_stream{30};  // half of what nginx waits
  const auto silence = SilenceClock::now() - last_write_;
  const auto patience = longest_wait_for_a_byte(call_);
  if (!has_read_ && silence >= std::min(patience, longest_wait_for_a_stream)) {
    has_read_ = true;
    try {
      Parsed parsed = read_request();
      is_whole_ = !parsed.request.stream;
      if (!is_whole_) stream_ = std::move(parsed.responder);
    } catch (const ApiError&) {
      return;
    }
    if (stream_) begin_events(call_, *stream_, 0);
  }
  if (stream_ && silence >= longest_stream_silence) {
    call_.write(stream_->sign_of_life({}));
    last_write_ = SilenceClock::now();
  } else if (is_whole_ && silence >= patience) {
    call_.begin_stream("application/json");
    call_.write(" ");
    last_write_ = SilenceClock::now();
  }
}

void deliver_stream(Call& call, Responder& responder, std::size_t prompt_tokens, Quota::Share& memory,
                    const Generate& generate) {
  if (!call.has_begun()) begin_events(call, responder, prompt_tokens);
  auto last_write = SilenceClock::now();
  generate([&](const Update& update, PromptProgress progress) {
    std::string events = update.empty() ? "" : responder.stream(update);
    const bool is_overdue = SilenceClock::now() - last_write >= longest_stream_silence;
    if (events.empty() && is_overdue && !update.ending) events = responder.sign_of_life(progress);
    call.write(events);
    memory.shrink(update.memory_bytes());
    if (is_overdue || !events.empty()) last_write = SilenceClock::now();
  });
  call.write(responder.end_stream(call.outcome()));
}

void deliver_whole(Call& call, Responder& responder, const Generate& generate) {
  const auto longest_silence = longest_wait_for_a_byte(call);
  auto last_write = SilenceClock::now();
  BodyWriter body(call, "application/json");
  if (call.has_begun()) body.flush();
  std::vector<Update> choices;
  generate([&](Update update, PromptProgress) {
    if (!update.empty()) {
      choices.resize(update.choice + 1);
      choices.back().append(std::move(update));
    }
    if (SilenceClock::now() - last_write < longest_silence) return;
    body.write(" ");
    body.flush();
    last_write = SilenceClock::now();
  });
  responder.whole(choices, call.outcome(), [&](std::string_view piece) { body.write(piece); });
  body.finish();
}

}  // namespace waste::server
