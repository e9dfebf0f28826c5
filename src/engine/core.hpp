#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "engine/load/description.hpp"
#include "engine/load/model_files.hpp"
#include "engine/load/optional_tower.hpp"
#include "engine/memory/allocation.hpp"
#include "engine/memory/cache_governor.hpp"
#include "engine/runtime.hpp"
#include "engine/schedule/step_queue.hpp"
#include "engine/session/snapshot_store.hpp"
#include "engine/tokenizer_parts.hpp"
#include "model/forward_pass.hpp"
#include "waste/engine.hpp"

namespace waste::engine {

/// Stand-ins for the machine.
struct Surroundings {
  host::Overrides runtime;
  HeadroomProbe probe = [] { return Headroom{io::memory_status(), io::memory_pressure().value_or(0)}; };
  std::chrono::milliseconds probe_interval{250};
};

/// A loaded model and all that its sessions share. Functions marked "in a turn" need one from queue().
class Core {
 public:
  Core(const std::filesystem::path& path, const EngineOptions& options, const std::stop_token& stop,
       const Surroundings& surroundings = {});

  const EngineOptions& options() const { return options_; }
  const model::ModelSpec& model() const { return description_.model(); }
  const model::Inventory& inventory() const { return description_.inventory(); }
  const ModelInfo& info() const { return info_; }
  const MemoryPlan& plan() const { return allocation_.plan(); }
  const OptionalTower& tower() const { return tower_; }
  /// Null if the container has no vocabulary.
  const std::shared_ptr<const TokenizerParts>& tokenizer() const { return tokenizer_; }
  const std::vector<Token>& end_tokens() const { return end_tokens_; }
  std::uint64_t fingerprint() const;

  StepQueue& queue() { return queue_; }
  /// In a turn.
  SnapshotStore& snapshots() { return snapshots_; }
  CacheGovernor& governor() { return governor_; }
  const host::Runtime& runtime() const { return runtime_; }

  /// In a turn: one step over prompt positions, then the logits of its rows from `first_logits_row` on, each passed
  /// to `on_logits` with its row.
  void run_prompt_step(model::ForwardPass::Request request, std::size_t first_logits_row,
                       pipeline::FunctionRef<void(std::size_t, std::span<const float>)> on_logits);
  /// In a turn.
  void embed(Token token, std::span<float> row);

  /// Counts a session against EngineOptions::sessions until the result is destroyed. Throws if none is left.
  std::shared_ptr<void> admit_session();
  void count(std::uint64_t Stats::* counter, std::uint64_t amount);
  Stats stats() const;
  std::filesystem::path save_usage();

 private:
  std::optional<SnapshotFiles> open_snapshot_files() const;
  kernels::Arithmetic prompt_arithmetic() const;
  void load(const std::stop_token& stop);
  void report_placement() const;
  void run_generation_step(std::span<NextToken* const> sequences);
  void note(std::string_view line) const;
  kernels::Rows logits(std::size_t rows) const;

  Description description_;
  EngineOptions options_;  ///< with the context that was planned
  ModelInfo info_;
  ModelFiles files_;
  OptionalTower tower_;
  Allocation allocation_;
  std::shared_ptr<const TokenizerParts> tokenizer_;
  std::vector<Token> end_tokens_;
  io::File embeddings_;
  host::Runtime runtime_;
  pipeline::Pipeline pipeline_;
  std::unique_ptr<pipeline::TrunkStream> stream_;
  model::ForwardPass forward_;
  io::Memory logits_;
  std::vector<model::Position> generation_positions_;
  CacheGovernor governor_;

  mutable std::mutex mutex_;  ///< for the three members that follow
  Stats stats_;
  std::size_t sessions_ = 0;
  mutable std::optional<std::uint64_t> fingerprint_;

  SnapshotStore snapshots_;
  StepQueue queue_;
};

}  // namespace waste::engine
