#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>

#include "convert/job.hpp"
#include "convert/read_back.hpp"
#include "io/file.hpp"

namespace waste::convert {

/// Writes a job's steps in order. Data is durable before the journal says so, and a shard goes
/// only after that, once all that was made from it has been read back. For one thread at a time.
class StepWriter {
 public:
  /// The output directory must have been begun.
  explicit StepWriter(Job& job);

  /// Writes the next step, and commits if that is due. `after` is the journal with that step counted.
  void write(std::span<const std::byte> bytes, const Journal& after);
  /// Makes what is written durable and reclaims what that frees. After a failure here or in write(), does nothing:
  /// a second sync can succeed although the data is lost.
  void commit();
  /// After the last step: adds the sidecars and the manifest, reading everything back, and puts the container in force.
  void publish();

  const Journal& journal() const { return journal_; }
  std::uint64_t reclaimed_bytes() const { return reclaimed_bytes_; }

 private:
  const io::File& open(std::string_view name);
  bool can_reclaim() const;
  void require_output_of(const ShardUse& use);
  void seal();

  const Job& job_;
  Journal journal_;
  ReadBack read_back_;
  std::map<std::string_view, io::File> unsynced_;
  std::chrono::steady_clock::time_point committed_at_ = std::chrono::steady_clock::now();
  std::size_t next_shard_ = 0;
  std::uint64_t reclaimed_bytes_ = 0;
  bool sound_ = true;
};

}  // namespace waste::convert
