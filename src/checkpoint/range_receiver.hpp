#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "checkpoint/http.hpp"
#include "checkpoint/source.hpp"

namespace waste::checkpoint {

/// The part of a read that is still missing, filled from replies that are shown to hold it.
class RangeReceiver {
 public:
  RangeReceiver(const FileInfo& file, std::uint64_t offset, std::span<std::byte> out)
      : file_(file), offset_(offset), out_(out) {}

  std::size_t missing() const { return out_.size(); }
  /// Why a successful reply was unusable; empty if none was.
  const std::string& objection() const { return objection_; }

  HttpReply request(HttpClient& client, const std::string& url);

 private:
  bool accept(const HttpReply& reply);
  bool take(std::span<const std::byte> piece);

  const FileInfo& file_;
  std::uint64_t offset_;
  std::span<std::byte> out_;
  std::uint64_t skip_ = 0;
  std::string objection_;
};

}  // namespace waste::checkpoint
