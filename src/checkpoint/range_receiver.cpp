#include "checkpoint/range_receiver.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "checkpoint/hub_reply.hpp"

namespace waste::checkpoint {

HttpReply RangeReceiver::request(HttpClient& client, const std::string& url) {
  bool accepted = false;
  return client.get(url, offset_, out_.size(), [&](const HttpReply& reply, std::span<const std::byte> piece) {
    accepted = accepted || accept(reply);
    return accepted && take(piece);
  });
}

bool RangeReceiver::accept(const HttpReply& reply) {
  // Mirrors may send a small file whole when asked for a range. For a shard that would never end.
  constexpr std::uint64_t max_unranged_bytes = 64 * mib;
  const bool ranged = reply.status() == 206;
  if (!ranged && reply.status() != 200) return false;
  const std::string range = reply.header("Content-Range");
  const std::string tag = entity_tag(reply);
  const auto bytes = whole_number(ranged ? range.substr(range.rfind('/') + 1) : reply.header("Content-Length"));
  if (bytes.value_or(file_.bytes) != file_.bytes || (!tag.empty() && !file_.stamp.empty() && tag != file_.stamp)) {
    objection_ = "it changed on the server during the download";
  } else if (ranged && !range.starts_with(fmt::format("bytes {}-", offset_))) {
    objection_ = "the server sent another range than the one asked for";
  } else if (!ranged && offset_ > 0 && file_.bytes > max_unranged_bytes) {
    objection_ = "the server does not support ranges";
  }
  skip_ = ranged ? 0 : offset_;
  return objection_.empty();
}

bool RangeReceiver::take(std::span<const std::byte> piece) {
  const std::size_t skipped = std::min<std::uint64_t>(skip_, piece.size());
  skip_ -= skipped;
  const std::size_t taken = std::min(piece.size() - skipped, out_.size());
  std::ranges::copy(piece.subspan(skipped, taken), out_.begin());
  out_ = out_.subspan(taken);
  offset_ += taken;
  return skipped + taken == piece.size();
}

}  // namespace waste::checkpoint
