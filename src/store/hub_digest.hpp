#pragma once

#include <nettle/sha1.h>
#include <nettle/sha2.h>

#include <cstddef>
#include <span>
#include <string>

#include "checkpoint/source.hpp"

namespace waste::store {

/// Holds a file's bytes to its entity tag, which on the hub is the SHA-256 of a large file and Git's hash of a small
/// one.
class HubDigest {
 public:
  explicit HubDigest(const checkpoint::FileInfo& file);

  /// False where a mirror's tag is neither.
  bool can_check() const { return kind_ != Kind::none; }
  void add(std::span<const std::byte> bytes);
  /// Once, after the last byte. True if there is nothing to check by.
  bool matches();

 private:
  enum class Kind { none, git_blob, sha256 };

  std::string expected_;
  Kind kind_ = Kind::none;
  sha1_ctx sha1_{};
  sha256_ctx sha256_{};
};

}  // namespace waste::store
