#pragma once
// A small model of noise, and a pipeline to run it on.

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/pipeline.hpp"
#include "tests/helpers/fake_disk.hpp"
#include "tests/helpers/thread_executor.hpp"

namespace waste::pipeline {

using kernels::Arithmetic;
using test::FakeDisk;
using Floats = std::vector<float>;

struct ModelSpec {
  std::size_t banks = 4;
  std::size_t experts = 12;
  std::size_t top_k = 3;
  std::size_t width = 96;
  std::size_t intermediate = 160;
  kernels::ExpertFormat format = kernels::ExpertFormat::nibble(2);
};

struct StepInput {
  Arithmetic arithmetic = Arithmetic::matvec;
  std::size_t tokens = 1;
  std::vector<std::vector<std::uint32_t>> ids;  ///< by bank
  Floats weights;
  Floats input;  ///< of every bank
};

/// Bank b is the file "bank-b" in memory. The check compares a record with the model's own copy.
struct NoiseModel {
  explicit NoiseModel(const ModelSpec& spec = {});

  StepInput random_step(std::size_t tokens, Arithmetic arithmetic, unsigned seed) const;
  /// One token that chooses the same experts in every bank.
  StepInput step_choosing(const std::vector<std::uint32_t>& ids) const;
  /// Every bank's output, from dequantised weights.
  Floats reference(const StepInput& step) const;
  std::vector<ExpertId> all_experts() const;
  /// A copy of the first `experts_kept` records of each bank, "mirror-b", on a second drive.
  Experts with_mirror(std::size_t experts_kept) const;
  FakeDisk::Filter reads_of(ExpertId id) const;

  Floats codebooks;
  std::vector<std::shared_ptr<test::MemorySource>> files;
  Experts experts;
};

struct RigSpec {
  PipelineOptions options;
  std::size_t slots = 1000;
  std::size_t threads = 2;
  Tracer* tracer = nullptr;
  io::Reader* reader = nullptr;  ///< in place of the fake disk
  Executor* executor = nullptr;  ///< in place of plain threads
};

struct Rig {
  explicit Rig(const Experts& experts, const RigSpec& spec = {});

  /// One bank's output. The predictor guesses the step's own routes, plus `guess_error`.
  Floats layer(const StepInput& step, std::size_t bank);
  void anticipate(const StepInput& step, std::size_t bank);
  /// Every bank's output.
  Floats run(const StepInput& step);
  /// Waits for reads that outlive their layer.
  void settle() { pipeline.preload({}); }

  Shape shape;
  FakeDisk disk;
  test::ThreadExecutor threads;
  Executor& executor;
  Pipeline pipeline;

  std::optional<std::uint32_t> guess_error = 0;     ///< empty: no predictor
  std::optional<std::uint32_t> second_guess_error;  ///< the same, for a guess just before each layer
  std::size_t predictions = 0;
  std::function<void()> meanwhile;
  std::function<bool()> cancelled;

 private:
  void guess(const StepInput& step, std::uint32_t error, const Guesses& guesses);
};

/// The bits that any pipeline must give.
Floats expected_output(const NoiseModel& model, const StepInput& step);

}  // namespace waste::pipeline
