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

  /// Takes about two seconds, unless told not to. `model` is a container or a config.json. Warns of a slow disk.
  void measure(const std::filesystem::path& model, const MemoryPlan& memory, const PipelineOptions& options,
               Console& console);

  /// These do nothing unless something was measured.
  void add_to(Json& plan) const;
  void print(Console& console) const;

 private:
  void measure_disk(const engine::Description& description, const PipelineOptions& options, Console& console);

  bool skip_ = false;
  std::filesystem::path directory_;
  std::optional<measure::DiskRate> disk_;
  std::optional<measure::Estimate> estimate_;
};

/// As "2.4 GiB/s".
std::string format_rate(double bytes_per_s);

}  // namespace waste::cli
