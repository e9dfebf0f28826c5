#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/flags/engine_flags.hpp"
#include "cli/measure/workload.hpp"
#include "cli/terminal/interrupt.hpp"
#include "engine/load/description.hpp"

namespace waste::cli {

/// The part of `bench` that compares settings: every combination of the lists given, each several times.
class BenchSweep {
 public:
  /// Lets the engine's flags, which must be declared already, take lists.
  void declare(Flags& flags);
  bool is_asked_for() const { return !axes_.empty() || repeats_ > 0; }

  /// Prints a row for each combination. After an interrupt, it prints those that ran.
  void run(EngineFlags& engine, const engine::Description& description, measure::Workload workload, bool as_json,
           const Interrupt& interrupt, Console& console) const;

 private:
  struct Axis {
    std::string flag;
    std::vector<std::string> values;
    Setter set;
  };
  struct Row;

  void take_lists(Flag& flag);
  std::vector<Row> combinations(EngineFlags& engine, Console& console) const;
  void print(const std::vector<Row>& rows, Console& console) const;
  void print_json(const std::vector<Row>& rows, Console& console) const;

  std::vector<Axis> axes_;
  std::size_t repeats_ = 0;
};

}  // namespace waste::cli
