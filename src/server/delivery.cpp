#include "server/delivery.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "server/http/body_writer.hpp"

namespace waste::server {
namespace {

using SilenceClock = std::chrono::steady_clock;

/// The official clients say how long they will wait for a byte. Others are taken to wait for Node's 300 s or more.
std::chrono::duration<double> longest_wait_for_a_byte(const Exchange& exchange) {
  double seconds = 120;
  for (const char* name : {"X-Stainless-Read-Timeout", "X-Stainless-Timeout"}) {
    const double stated = std::strtod(std::string(exchange.header(name)).c_str(), nullptr);
    if (stated > 0) seconds = std::min(seconds, stated / 3);
  }
  return std::chrono::duration<double>(seconds);
}

}  // namespace

void deliver_stream(Call& call, Responder& responder, std::size_t prompt_tokens, Quota::Share& memory,
                    const Generate& generate) {
  constexpr std::chrono::seconds longest_silence{1};
  call.set_header("Cache-Control", "no-cache");
  call.set_header("X-Accel-Buffering", "no");  // for nginx
  call.begin_stream(responder.stream_type());
  call.write(responder.begin_stream(prompt_tokens));
  auto last_write = SilenceClock::now();
  generate([&](const Update& update, PromptProgress progress) {
    std::string events = update.empty() ? "" : responder.stream(update);
    const bool is_overdue = SilenceClock::now() - last_write >= longest_silence;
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
