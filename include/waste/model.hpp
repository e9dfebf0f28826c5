#pragma once
// What can be learnt about a model without loading its weights.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "waste/export.h"
#include "waste/pipeline_options.hpp"

namespace waste {

/// Reports work done out of a total, on the thread that asked for the work.
using Progress = std::function<void(std::uint64_t done, std::uint64_t total)>;

inline constexpr std::size_t max_sessions = 256;
inline constexpr std::size_t max_draft = 7;

struct EngineOptions {
  /// Ceiling on the resident memory of a process that holds this engine and little else. 0 chooses one from the
  /// memory available. A budget too small for the trunk streams part of it from disk.
  std::uint64_t budget_bytes = 0;
  /// Most positions in a session. Left at 4096, it is lowered to ModelInfo::trained_context where that is less, unless
  /// `exact_context` is set. MemoryPlan::context is the result. A context past the trained length brings a note.
  /// 0 takes the longest that the model and the budget allow. Each session is then sure of 4096 positions; beyond
  /// those they share one session's room, and may wait for it or take it from an idle one, which computes again.
  std::size_t context = 4096;
  /// Most prompt positions per step; 0 takes as many as the budget allows. Only 1 rounds differently.
  std::size_t batch = 0;
  std::size_t sessions = 1;          ///< most sessions alive at once, up to max_sessions
  bool kv_f16 = false;               ///< halves the attention cache; lossy
  std::size_t image_patches = 1024;  ///< most patches per image; four patches make a position

  /// Keeps snapshots of prompts' beginnings, inside the budget, for later prompts of any session to start from.
  bool snapshots = false;
  std::filesystem::path state_dir;  ///< if set, turns snapshots on and keeps them here too, across restarts
  std::uint64_t state_dir_bytes = std::uint64_t{8} << 30;

  /// Every byte is checked before it is first used, and a record again if its file changes or five minutes pass. This
  /// checks a record at every read, and the trunk left on disk while opening.
  bool verify = false;
  bool lock_trunk = false;                     ///< pin the resident trunk in RAM where allowed
  std::vector<std::filesystem::path> mirrors;  ///< full or partial copies of the container on other drives
  /// The list of experts to preload, which Engine::save_usage() writes. Empty: usage.waste in the container.
  std::filesystem::path usage_file;

  PipelineOptions pipeline;

  Progress on_load;  ///< in bytes
  /// Told of fall-backs and costs that a user would want to know of, a line each. May be called from any thread
  /// that is using the engine or working for it, and must not itself use it.
  std::function<void(std::string_view)> on_note;

  bool exact_context = false;  ///< see `context`
  /// Memory that the host needs for its own data. It is set aside inside the budget, as part of the plan's scratch.
  std::uint64_t host_bytes = 0;

  /// How many tokens a step may guess ahead from repeats in the context, and check: up to max_draft, and 0 is off. By
  /// default, as many as pay. It changes no result.
  std::optional<std::size_t> draft{};
  /// Remembers the experts most used, in the user's cache directory, and preloads them at the next open: for up to two
  /// seconds then, and the rest while idle. Ignored if `usage_file` is set.
  bool warm_start = false;
};

/// How a model's publisher says to sample from it. GenerateOptions describes the fields. These values, which are those
/// of a model that comes with none, are greedy.
struct Sampling {
  float temperature = 0;
  std::size_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;

  bool operator==(const Sampling&) const = default;
};

struct ModelInfo {
  std::string architecture;
  std::string quantization;
  std::size_t layers = 0;
  std::size_t experts = 0;
  std::size_t top_k = 0;
  std::size_t hidden = 0;
  std::size_t vocab = 0;
  std::uint64_t params_total = 0;
  std::uint64_t params_active = 0;
  std::uint64_t record_bytes = 0;  ///< one expert on disk
  std::uint64_t expert_bytes = 0;  ///< all experts on disk
  bool has_vision = false;
  std::size_t trained_context = 0;  ///< the positions that the model was trained on; 0 if its config does not say
  Sampling sampling{};              ///< from the container's generation_config.json
};

/// How a budget is divided. Where the budget is below the floor, the division is the floor's.
struct MemoryPlan {
  std::uint64_t budget_bytes = 0;
  std::uint64_t floor_bytes = 0;           ///< the smallest budget that opens, with most of the trunk streamed
  std::uint64_t resident_floor_bytes = 0;  ///< the smallest that keeps the whole trunk in memory
  std::uint64_t recommended_bytes = 0;     ///< that, three tokens' experts, and vision_bytes

  std::uint64_t trunk_bytes = 0;           ///< all of the trunk that a token passes through
  std::uint64_t streamed_trunk_bytes = 0;  ///< the part of it read from disk at every step
  std::uint64_t state_bytes = 0;           ///< every session at full context, but for context_bytes
  std::uint64_t scratch_bytes = 0;         ///< activations, tables, read buffers, the tokenizer and the program
  std::uint64_t snapshot_bytes = 0;
  std::uint64_t min_expert_cache_bytes = 0;
  std::uint64_t expert_cache_bytes = 0;
  std::uint64_t vision_bytes = 0;  ///< borrowed from the expert cache while an image is encoded

  std::uint64_t token_expert_bytes = 0;  ///< the experts that one token uses
  std::size_t context = 0;
  std::size_t batch = 0;
  std::uint64_t physical_ram_bytes = 0;  ///< 0 if unknown
  std::uint64_t usable_ram_bytes = 0;    ///< the same, less what cgroups forbid
  /// With a context of 0: what one session borrows from the expert cache, as it grows from 4096 positions to `context`.
  std::uint64_t context_bytes = 0;
};

/// `model` is a container directory or, for what convert would make of it by default, a config.json.
WASTE_API ModelInfo describe(const std::filesystem::path& model);
/// The plan that Engine would allocate by. `model` is as for describe().
WASTE_API MemoryPlan plan(const std::filesystem::path& model, const EngineOptions& options = {});
/// Throws ErrorCode::out_of_memory, as opening would, if the plan's budget is below its floor.
WASTE_API void check_budget(const MemoryPlan& memory);
/// Throws, naming the cause, unless the container can take images. Loads no weights.
WASTE_API void check_vision(const std::filesystem::path& model);

/// This release, as MAJOR.MINOR.PATCH.
WASTE_API const char* version();

}  // namespace waste
