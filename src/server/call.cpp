#include "server/call.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace waste::server {
namespace {

std::string printable(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(shown, [](char c) { return c < '!' || c > '~'; }, '?');
  return shown;
}

}  // namespace

void Call::begin(int status) {
  has_begun_ = true;
  status_ = status;
  on_status_(status);
}

void Call::reply(int status, std::string_view content_type, std::string_view body) {
  begin(status);
  exchange_.reply(status, content_type, body);
}

void Call::begin_stream(std::string_view content_type) {
  if (has_begun_) return;
  begin(200);
  exchange_.begin_stream(content_type);
}

std::string_view Call::path() const {
  const std::string_view whole = target().substr(0, target().find('?'));
  return whole.substr(0, std::max<std::size_t>(whole.find_last_not_of('/') + 1, 1));
}

void Call::record_failure(const ApiError& error) {
  status_ = error.status();
  cause_ = printable(error.code().empty() ? error.param() : error.code());
}

void Call::record_departure() {
  constexpr int client_closed_request = 499;  // as nginx logs it
  status_ = client_closed_request;
  cause_ = "the client left";
}

std::string Call::log_line() const {
  std::string line = fmt::format("{} {} {}", printable(method()), printable(path()), status_);
  if (!cause_.empty()) line += fmt::format(" ({})", cause_);
  if (outcome_ && outcome_->usage.prompt_tokens > 0) {
    const Usage& usage = outcome_->usage;
    if (outcome_->reason == StopReason::cancelled && usage.reply_tokens == 0) {
      line += fmt::format(" | prompt {} tokens, unfinished", usage.prompt_tokens);
    } else {
      line += fmt::format(" | prompt {} computed, {} reused, {:.1f} tok/s | reply {} tokens, {:.2f} tok/s",
                          usage.prompt_tokens - usage.reused_tokens, usage.reused_tokens, outcome_->prefill_rate(),
                          usage.reply_tokens, outcome_->decode_rate());
    }
  }
  return line + fmt::format(" | {:.2f} s", elapsed().count());
}

}  // namespace waste::server
