#pragma once
// A saved session or snapshot. docs/formats.md gives the bytes.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/session/keys.hpp"
#include "io/file.hpp"
#include "support/sizes.hpp"
#include "waste/tokenizer.hpp"

namespace waste::engine {

inline constexpr std::uint64_t max_summary_bytes = gib;

/// The largest summary that a session may load within a budget, where 0 is none.
std::uint64_t most_summary_bytes(std::uint64_t budget_bytes, std::size_t context);

/// All of a state file but the state's own values.
struct StateSummary {
  std::uint64_t fingerprint = 0;  ///< of the model
  bool kv_f16 = false;
  bool has_logits = false;  ///< they follow the state
  std::vector<Key> keys;    ///< of the positions that the state holds
  Prompt content;           ///< empty in a snapshot
  std::string note;
};

/// Throws, naming `source`, if the bytes are malformed.
StateSummary parse_state_summary(std::string_view bytes, std::string_view source);

/// Replaces the file atomically, and only if it is a state file. It holds a conversation, so only its owner may read
/// it.
void write_state_file(const std::filesystem::path& path, const StateSummary& summary,
                      std::span<const std::span<std::byte>> parts);

/// Every error names the file.
class StateFile {
 public:
  /// Reads and checks all but the values. A summary that is damaged or over the limit takes no memory.
  explicit StateFile(const std::filesystem::path& path, std::uint64_t limit_bytes = max_summary_bytes);

  const StateSummary& summary() const { return summary_; }
  std::uint64_t value_bytes() const { return value_bytes_; }
  /// Checks the values in little memory, for when a damaged file must overwrite nothing.
  void verify() const;
  /// Fills `parts`, which must add up to value_bytes(), and checks them.
  void read(std::span<const std::span<std::byte>> parts) const;

 private:
  void require(bool sound, std::string_view cause) const;

  io::File file_;
  StateSummary summary_;
  std::uint64_t value_offset_ = 0;
  std::uint64_t value_bytes_ = 0;
  std::uint32_t value_crc_ = 0;
};

}  // namespace waste::engine
