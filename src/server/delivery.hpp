#pragma once
// Sending a reply that takes minutes, to a client that must be kept waiting meanwhile.

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "server/call.hpp"
#include "server/http/quota.hpp"
#include "server/responder.hpp"

namespace waste::server {

using OnUpdate = std::function<void(Update, PromptProgress)>;
/// Generates the reply into the call's outcome. It calls `on_update` many times a second, often with nothing.
using Generate = std::function<void(const OnUpdate& on_update)>;

/// Keeps a client waiting while its request has no model, and so cannot yet be checked. The reply begins only when
/// silence would risk a timeout, since a failure after that can no longer change the status.
class EarlyReply {
 public:
  explicit EarlyReply(Call& call) : call_(call) {}

  /// Call it many times a second. `read_request` is called at most once. If it throws ApiError nothing is sent, and
  /// reading the request with its model will say what is wrong.
  void keep_client(const std::function<Parsed()>& read_request);
  /// What has begun a stream, and so must write the rest of it. Null if none has begun.
  Responder* stream() const { return stream_.get(); }

 private:
  Call& call_;
  bool has_read_ = false;
  bool is_whole_ = false;
  std::unique_ptr<Responder> stream_;
  std::chrono::steady_clock::time_point last_write_ = std::chrono::steady_clock::now();
};

/// Gives back to `memory` what each update held.
void deliver_stream(Call& call, Responder& responder, std::size_t prompt_tokens, Quota::Share& memory,
                    const Generate& generate);
/// A reply that keeps its client waiting long begins early, with white space, which JSON allows and which holds off a
/// read timeout. A failure after that can no longer change the status.
void deliver_whole(Call& call, Responder& responder, const Generate& generate);

}  // namespace waste::server
