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
#include "engine/load/warm_start.hpp"
#include "engine/memory/allocation.hpp"
#include "engine/memory/cache_governor.hpp"
#include "engine/runtime.hpp"
#include "engine/schedule/idle_thread.hpp"
#include "engine/schedule/step_queue.hpp"
#include "engine/schedule/step_runner.hpp"
#include "engine/session/snapshot_store.hpp"
#include "engine/tokenizer_parts.hpp"
#include "waste/engine.hpp"

namespace waste::engine {

/// What an engine asks of the machine. Tests put stand-ins here.
struct Environment {
  Overrides runtime;
  HeadroomProbe probe = [] { return Headroom{io::memory_status(), io::memory_pressure().value_or(0)}; };
  std::chrono::milliseconds probe_interval{250};
};

/// Opens a model, and owns all that its sessions share. Functions marked "in a turn" need one from queue().
class Core {
 public:
  Core(const std::filesystem::path& path, const EngineOptions& options, const std::stop_token& stop,
       const Environment& environment = {});
  ~Core();

  const EngineOptions& options() const { return options_; }
  const model::ModelSpec& model() const { return description_.model(); }
  const model::Network& network() const { return description_.network(); }
  const model::Inventory& inventory() const { return description_.inventory(); }
  const ModelInfo& info() const { return info_; }
  const Allocation& allocation() const { return allocation_; }
  const MemoryPlan& plan() const { return allocation_.plan(); }
  const OptionalTower& tower() const { return tower_; }
  /// Null if the container has no vocabulary.
  const std::shared_ptr<const TokenizerParts>& tokenizer() const { return tokenizer_; }
  const std::vector<Token>& end_tokens() const { return end_tokens_; }
  std::uint64_t fingerprint() const;

  StepQueue& queue() { return queue_; }
  SnapshotStore& snapshots() { return snapshots_; }
  MemoryPool& pool() { return pool_; }
  /// Outside a turn. Returns once the cache has made way for all loans so far.
  void make_way(const std::stop_token& stop);
  /// In a turn, but for their const functions.
  StepRunner& steps() { return steps_; }
  CacheGovernor& governor() { return governor_; }
  const Runtime& runtime() const { return runtime_; }

  Counters& counters() { return counters_; }
  Stats stats() const;
  std::filesystem::path save_usage();

 private:
  std::unique_ptr<SnapshotFiles> open_snapshot_files() const;
  void load(const std::stop_token& stop);
  void use_idle_time(const std::stop_token& stop);
  void note(std::string_view line) const;

  Description description_;
  ModelInfo info_;
  ModelFiles files_;
  OptionalTower tower_;
  Allocation allocation_;
  EngineOptions options_;  ///< with the context that was planned
  MemoryPool pool_;
  std::shared_ptr<const TokenizerParts> tokenizer_;
  std::vector<Token> end_tokens_;
  io::Memory resident_trunk_;
  TrunkOnDisk trunk_on_disk_;
  Runtime runtime_;
  pipeline::Pipeline pipeline_;
  std::unique_ptr<pipeline::TrunkStream> stream_;
  CacheGovernor governor_;
  Counters counters_;
  StepRunner steps_;

  mutable std::mutex fingerprint_mutex_;
  mutable std::optional<std::uint64_t> fingerprint_;

  SnapshotStore snapshots_;
  StepQueue queue_;

  std::optional<WarmStart> warm_start_;
  std::uint64_t remembered_work_ = 0;  ///< the positions computed when its list was last saved
  std::chrono::steady_clock::time_point next_remembering_;
  std::chrono::milliseconds idle_interval_;
  std::optional<IdleThread> idle_thread_;
};

}  // namespace waste::engine
