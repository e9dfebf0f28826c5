#include "store/hub_digest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>

#include "store/finish_digest.hpp"

namespace waste::store {

HubDigest::HubDigest(const checkpoint::FileInfo& file) : expected_(file.stamp) {
  sha1_init(&sha1_);
  sha256_init(&sha256_);
  if (expected_.find_first_not_of("0123456789abcdef") != std::string::npos) return;
  if (expected_.size() == std::size_t{2} * SHA256_DIGEST_SIZE) kind_ = Kind::sha256;
  if (expected_.size() != std::size_t{2} * SHA1_DIGEST_SIZE) return;
  kind_ = Kind::git_blob;
  const std::string header = fmt::format("blob {}", file.bytes) + '\0';
  add(std::as_bytes(std::span(header)));
}

void HubDigest::add(std::span<const std::byte> bytes) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  if (kind_ == Kind::git_blob) sha1_update(&sha1_, bytes.size(), data);
  if (kind_ == Kind::sha256) sha256_update(&sha256_, bytes.size(), data);
}

bool HubDigest::matches() {
  if (!can_check()) return true;
  const auto hexadecimal = [](const auto& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); };
  return expected_ == (kind_ == Kind::sha256 ? hexadecimal(finish_digest<SHA256_DIGEST_SIZE>(sha256_digest, sha256_))
                                             : hexadecimal(finish_digest<SHA1_DIGEST_SIZE>(sha1_digest, sha1_)));
}

}  // namespace waste::store
