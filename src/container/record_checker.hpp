#pragma once

#include <atomic>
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
  /// Looks at the first record of each bank, and throws if it is another container's. `banks` are the container's own
  /// files, in the manifest's order. `container` must outlive this.
  RecordChecker(const Container& container, std::vector<std::shared_ptr<const io::File>> banks);

  /// `bank` is an index into the manifest's. Throws, naming the file, the layer and the expert. A `source` that is
  /// null is the container's own file.
  void check(std::size_t bank, std::size_t expert, std::span<const std::byte> record,
             const io::Source* source = nullptr) const;
  /// Reads a record from the container's own file, and checks it.
  void check_stored(std::size_t bank, std::size_t expert) const;

 private:
  std::uint32_t expected_checksum(std::size_t bank, std::size_t expert, std::uint32_t claimed, bool from_own) const;
  std::uint32_t stored_checksum(std::size_t bank, std::size_t expert) const;
  std::vector<std::byte> read_stored(std::size_t bank, std::size_t expert, std::size_t bytes) const;
  void refuse_foreign_bank(std::size_t bank) const;

  const Manifest& manifest_;
  std::vector<std::shared_ptr<const io::File>> banks_;
  /// By bank and expert: a checksum with the bit `known` set, or 0.
  mutable std::vector<std::vector<std::atomic<std::uint64_t>>> checksums_;
};

}  // namespace waste::container
