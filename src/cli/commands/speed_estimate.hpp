#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/flags/flags.hpp"
#include "cli/measure/disk.hpp"
#include "cli/measure/estimate.hpp"
#include "cli/terminal/console.hpp"
#include "support/json.hpp"

namespace waste::cli {

/// The part of `plan` that says how fast a model will be.
class SpeedEstimate {
 public:
  void declare(Flags& flags);

  /// Where a model that is not here would go, unless --disk says otherwise. It need not exist yet.
  void assume_directory(const std::filesystem::path& directory);

  /// Takes about two seconds, unless told not to. Further models reuse the timings, so give the largest first. Warns of
  /// a slow disk.
  void measure(const engine::Description& description, const MemoryPlan& memory, const PipelineOptions& options,
               Console& console);

  /// Of the last model.
  const std::optional<measure::Estimate>& result() const { return estimate_; }

  /// These do nothing unless something was measured.
  void add_to(Json& plan) const;
  void print(Console& console) const;

 private:
  void measure_disk(const engine::Description& description, const PipelineOptions& options, Console& console);

  bool skip_ = false;
  std::filesystem::path directory_;
  std::filesystem::path assumed_directory_ = ".";
  std::optional<measure::Estimator> estimator_;
  std::optional<measure::DiskRate> disk_;
  std::optional<measure::Estimate> estimate_;
};

/// Tokens a second, to the digits that an estimate deserves.
std::string format_speed(double tokens_per_s);

/// As "2.4 GiB/s".
std::string format_rate(double bytes_per_s);

}  // namespace waste::cli
