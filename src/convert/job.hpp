#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "convert/layout.hpp"
#include "convert/output_directory.hpp"
#include "convert/read_ahead.hpp"
#include "convert/reclaim.hpp"
#include "convert/sidecars.hpp"
#include "convert/step_encoder.hpp"

namespace waste::convert {

/// A conversion that is planned, and checked as far as headers can tell. Making one changes nothing on disk.
/// The members are made in order, each from those above it, cheapest refusal first.
struct Job {
  explicit Job(const Options& given);

  /// The steps that no earlier run made durable.
  std::span<const Step> remaining() const { return std::span(steps).subspan(journal.steps_done); }

  struct Space {
    std::uint64_t needed_bytes = 0;
    std::uint64_t free_bytes = 0;
  };
  Space space() const;

  Options options;
  OutputDirectory output;
  StoppableSource source;
  ModelDescription model;
  std::unique_ptr<checkpoint::Source> with_reclaimed;
  checkpoint::Checkpoint checkpoint;
  container::Manifest manifest;
  StepEncoder encoder;
  std::vector<Step> steps;
  std::vector<ShardUse> shards;
  Sidecars sidecars;
  Journal journal;
};

}  // namespace waste::convert
