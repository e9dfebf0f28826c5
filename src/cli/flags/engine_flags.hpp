#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// The MODEL operand and the flags behind EngineOptions.
class EngineFlags {
 public:
  /// A command changes its defaults here before declaring.
  EngineOptions options;
  std::filesystem::path model;

  /// For commands that load no weights: the flags that shape the memory plan.
  void declare_for_planning(Flags& flags, const char* model_help = "A container directory");
  /// Those, and the ones that act only on an open engine.
  void declare(Flags& flags);
  void declare_mirror(Flags& flags);

  /// The options as parsed and completed, with notes and loading progress going to `console`.
  EngineOptions resolve(Console& console) const;
  /// Without saved tuning, callbacks or notes: enough for plan().
  EngineOptions planned() const;

  /// Opens the engine, runs `use`, and writes --stats-json and --trace however `use` ends.
  void with_engine(Console& console, const std::stop_token& stop, const std::function<void(const Engine&)>& use) const;

 private:
  void declare_memory(Flags& flags);
  void declare_compute(Flags& flags);
  void declare_pipeline(Flags& flags);

  const Flags* flags_ = nullptr;
  std::filesystem::path stats_file_;
  std::vector<std::string> notes_;
};

}  // namespace waste::cli
