#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "convert/layout.hpp"
#include "convert/method.hpp"
#include "convert/output_directory.hpp"
#include "convert/read_ahead.hpp"
#include "convert/reclaim.hpp"
#include "convert/sidecars.hpp"
#include "convert/step_encoder.hpp"

namespace waste::convert {

/// A planned conversion. Making one changes nothing on disk. The members are made in order, each from those above it,
/// cheapest refusal first.
struct Job {
  /// With `earlier`, the commit and the default widths are those that it began with. No step counts as done yet.
  Job(const Options& given, OutputDirectory& directory, const Journal* earlier);

  /// The steps that no earlier run made durable.
  std::span<const Step> remaining() const { return std::span(steps).subspan(journal.steps_done); }
  const std::filesystem::path& destination() const { return output.destination(journal); }
  /// The file of a shard that `step` reads and that has been reclaimed; null if there is none.
  const std::string* reclaimed_source(const Step& step) const;
  /// The reclaimed shards without which some finished work cannot be checked. While there are any, no more are deleted.
  std::vector<std::string> needed_for_checking() const;
  std::size_t calibration_tokens() const;
  /// Gives the encoder the codebooks of `bank` that an earlier run wrote.
  void restore_codebooks(const container::Bank& bank);

  Options options;
  OutputDirectory& output;
  StoppableSource source;
  ModelDescription model;
  model::Widths defaults;
  std::size_t trunk_bits;
  std::unique_ptr<checkpoint::Source> with_reclaimed;
  checkpoint::Checkpoint checkpoint;
  kernels::ExpertFormat format;
  Method method;
  container::Manifest manifest;
  StepEncoder encoder;
  std::vector<Step> steps;
  std::vector<ShardUse> shards;
  Journal journal;
  Sidecars sidecars;
  std::vector<std::vector<Token>> calibration;  ///< empty if there is none
};

/// The job that continues the work in `output`, or else begins it, with every check made that needs no encoding.
std::unique_ptr<Job> plan_job(const Options& options, OutputDirectory& output);

/// What the job makes, for its report or forecast.
Product describe_product(const Job& job);

}  // namespace waste::convert
