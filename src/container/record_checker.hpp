#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "container/container.hpp"
#include "io/file.hpp"

namespace waste::container {

/// Decides whether a record that was just read is sound and is this container's own. Thread-safe.
///
/// A sealed container lists its records' checksums. Any other has them only in the records' headers, so an expert is
/// held to the checksum that the container's own bank gave it first, whichever copy is read later.
class RecordChecker {
 public:
  /// A bank's own file, then its copy on each mirror, or null.
  using Copies = std::vector<std::shared_ptr<const io::File>>;

  /// A small cache reads the same records again and again, and their CRCs would then take a tenth of the cores' time.
  /// So a record that has passed is known by its header for this long, if its file does not change.
  static constexpr std::chrono::seconds usual_trust{300};

  /// Looks at the first record of each bank, and throws if it is another container's. `banks` are in the manifest's
  /// order. `container` must outlive this.
  RecordChecker(const Container& container, std::vector<Copies> banks, std::chrono::seconds trust);

  /// `bank` is an index into the manifest's, and `source` one of its copies; null is taken for the container's own.
  /// Throws, naming the file, the layer and the expert.
  void check(std::size_t bank, std::size_t expert, std::span<const std::byte> record,
             const io::Source* source = nullptr) const;
  /// Reads a record from the container's own file, and checks it.
  void check_stored(std::size_t bank, std::size_t expert) const;

 private:
  std::uint32_t expected_checksum(std::size_t bank, std::size_t expert, std::uint32_t claimed, bool from_own) const;
  std::uint32_t stored_checksum(std::size_t bank, std::size_t expert) const;
  std::vector<std::byte> read_stored(std::size_t bank, std::size_t expert, std::size_t bytes) const;
  void refuse_foreign_bank(std::size_t bank) const;
  const io::File& own_file(std::size_t bank) const { return *banks_[bank].front(); }

  const Manifest& manifest_;
  std::vector<Copies> banks_;
  std::chrono::steady_clock::time_point opened_ = std::chrono::steady_clock::now();
  /// Becomes 0 at the first fault, since that drive may have more.
  mutable std::atomic<std::uint32_t> trust_s_;
  /// By bank and expert: a checksum with the bit `known` set, or 0.
  mutable std::vector<std::vector<std::atomic<std::uint64_t>>> checksums_;
  /// By bank, then expert and copy: in seconds from opened_.
  mutable std::vector<std::vector<std::atomic<std::uint32_t>>> trusted_until_;
};

}  // namespace waste::container
