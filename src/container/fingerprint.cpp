// Saved conversations, snapshots and tuning files hold this hash, so what goes into it must never change.
// docs/formats.md defines it.

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "container/container.hpp"
#include "container/file.hpp"
#include "support/checksum.hpp"

namespace waste::container {
namespace {

class Fingerprint {
 public:
  void add_number(std::uint64_t number) { add(std::as_bytes(std::span(&number, 1))); }

  void add_text(std::string_view text) {
    add_number(text.size());
    add(std::as_bytes(std::span(text)));
  }

  /// By value, so that neither an editor's layout nor a library's way of printing matters.
  void add_json(const Json& value) {
    if (value.is_number()) return add_number(std::bit_cast<std::uint64_t>(value.get<double>()));
    if (value.is_string()) return add_text(value.get_ref<const std::string&>());
    if (value.is_boolean()) return add_number(value.get<bool>() ? 1 : 0);
    add_number(value.size());
    for (auto member = value.begin(); member != value.end(); ++member) {
      if (value.is_object()) add_text(member.key());
      add_json(*member);
    }
  }

  /// Adds the beginning of a range.
  void add_sample(const File& file, std::uint64_t offset, std::uint64_t count) {
    std::array<std::byte, 512> buffer{};
    const auto bytes = std::span(buffer).first(std::min<std::uint64_t>(count, buffer.size()));
    file.read(offset, bytes);
    add(bytes);
  }

  std::uint64_t value() const { return value_; }

 private:
  void add(std::span<const std::byte> bytes) { value_ = stable_hash(bytes, value_); }

  std::uint64_t value_ = stable_hash({});
};

}  // namespace

std::uint64_t Container::fingerprint() const {
  Fingerprint fingerprint;
  fingerprint.add_json(*manifest_.config);

  const std::size_t sampled_every = 1 + manifest_.trunk.size() / 256;
  const File trunk(trunk_path());
  for (std::size_t at = 0; at < manifest_.trunk.size(); ++at) {
    const TrunkTensor& tensor = manifest_.trunk[at];
    fingerprint.add_text(tensor.name);
    fingerprint.add_number(tensor.code_bytes());
    fingerprint.add_number(tensor.code_crc.value_or(0));
    fingerprint.add_number(tensor.scale_crc.value_or(0));
    if (!tensor.code_crc && at % sampled_every == 0) {
      fingerprint.add_sample(trunk, tensor.code_offset, tensor.code_bytes());
    }
  }
  for (const Bank& bank : manifest_.banks) {
    fingerprint.add_number(bank.layer);
    fingerprint.add_number(bank.codebooks_crc.value_or(0));
    // A record's header holds its checksum, so this stands for a whole expert.
    fingerprint.add_sample(File(bank_path(bank)), 0, bank.stride);
  }
  return fingerprint.value();
}

}  // namespace waste::container
