#pragma once

#include <cstdint>
#include <filesystem>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "waste/model.hpp"

namespace waste::cli {

/// The MODEL operand and the flags behind EngineOptions.
class EngineFlags {
 public:
  /// A command changes its defaults here before declaring.
  EngineOptions options;
  std::filesystem::path model;
  std::filesystem::path stats_file;

  /// For commands that load no weights: the flags that shape the memory plan.
  void declare_for_planning(Flags& flags, const char* model_help = "A container directory");
  /// Those, and the ones that act only on an open engine.
  void declare(Flags& flags);
  void declare_mirror(Flags& flags);

  /// The options as parsed and completed, with notes and loading progress going to `console`.
  EngineOptions resolve(Console& console) const;
  /// Without saved tuning, callbacks or notes: enough for plan().
  EngineOptions planned() const;

  /// The most input that the command may hold beside the engine within --budget. Throws if that is below the floor.
  std::uint64_t spare_bytes() const;
  /// Takes up to spare_bytes() out of the engine's share of the budget.
  void set_aside(std::uint64_t bytes);

 private:
  void declare_memory(Flags& flags);
  void declare_compute(Flags& flags);
  void declare_pipeline(Flags& flags);

  const Flags* flags_ = nullptr;
};

}  // namespace waste::cli
