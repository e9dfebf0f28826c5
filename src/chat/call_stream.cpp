#include "chat/call_stream.hpp"

#include "support/random_id.hpp"

namespace waste::chat {
namespace {

bool goes_on_to(const ToolCall& begun, const ToolCall& further) {
  return begun.name == further.name && further.arguments.starts_with(begun.arguments);
}

}  // namespace

bool CallStream::follow(const ReplyParser& parser) {
  if (tokens_to_skip_ > 0) {
    --tokens_to_skip_;
    return false;
  }
  std::size_t index = 0;
  std::size_t bytes = 0;
  for (ToolCall& call : parser.calls_begun()) {
    bytes += call.arguments.size();
    if (index == begun_.size()) {
      begin(std::move(call));
    } else if (goes_on_to(begun_[index].call, call)) {
      extend(begun_[index], call);
    }
    ++index;
  }
  // The parser reads a call from its start each time, which this keeps from taking quadratic time.
  constexpr std::size_t bytes_read_per_token = 4096;
  tokens_to_skip_ = bytes / bytes_read_per_token;
  return !pieces_.empty();
}

void CallStream::complete(ToolCall& call) {
  if (begun_.empty() || !goes_on_to(begun_.front().call, call)) {
    abandon_rest();
    begin(call);
  }
  extend(begun_.front(), call);
  call.id = std::move(begun_.front().call.id);
  begun_.pop_front();
}

void CallStream::abandon_rest() {
  begun_.clear();
  tokens_to_skip_ = 0;
}

void CallStream::begin(ToolCall call) {
  if (call.id.empty()) call.id = random_id("call_");
  pieces_.push_back({count_, call.id, call.name, call.arguments});
  begun_.push_back({std::move(call), count_});
  ++count_;
}

void CallStream::extend(Begun& begun, const ToolCall& further) {
  const std::string more = further.arguments.substr(begun.call.arguments.size());
  if (more.empty()) return;
  begun.call.arguments += more;
  pieces_.push_back({begun.index, {}, {}, more});
}

}  // namespace waste::chat
