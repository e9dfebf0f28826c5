// Saved conversations, snapshots and tuning files hold this hash, so what goes into it must never change.
// docs/formats.md defines it.

#include <algorithm>
#include <array>

#include "container/container.hpp"
#include "container/value_hash.hpp"
#include "io/file.hpp"

namespace waste::container {
namespace {

/// Adds the beginning of a range.
void add_sample(ValueHash& hash, const io::File& file, std::uint64_t offset, std::uint64_t count) {
  std::array<std::byte, 512> buffer{};
  const auto bytes = std::span(buffer).first(std::min<std::uint64_t>(count, buffer.size()));
  file.read(offset, bytes);
  hash.add_bytes(bytes);
}

}  // namespace

std::uint64_t Container::fingerprint() const {
  ValueHash hash;
  hash.add_json(*manifest_.config);

  const std::size_t sampled_every = 1 + manifest_.trunk.size() / 256;
  const io::File trunk(trunk_path());
  for (std::size_t at = 0; at < manifest_.trunk.size(); ++at) {
    const TrunkTensor& tensor = manifest_.trunk[at];
    hash.add_text(tensor.name);
    hash.add_number(tensor.code_bytes());
    hash.add_number(tensor.code_crc.value_or(0));
    hash.add_number(tensor.scale_crc.value_or(0));
    if (!tensor.code_crc && at % sampled_every == 0) add_sample(hash, trunk, tensor.code_offset, tensor.code_bytes());
  }
  for (const Bank& bank : manifest_.banks) {
    hash.add_number(bank.layer);
    hash.add_number(bank.codebooks_crc.value_or(0));
    // A record's header holds its checksum, so this stands for a whole expert.
    if (!manifest_.is_sealed()) add_sample(hash, io::File(bank_path(bank)), 0, bank.stride);
  }
  if (manifest_.is_sealed()) hash.add_number(manifest_.sealed_files.at(std::string(checksums_file)).crc);
  return hash.value();
}

}  // namespace waste::container
