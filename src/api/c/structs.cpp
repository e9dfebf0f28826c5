#include "api/c/structs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iterator>
#include <string>

#include "api/c/arguments.hpp"

namespace waste::c_api {
namespace {

static_assert(static_cast<int>(Isa::avx2) == WASTE_ISA_AVX2 && static_cast<int>(Isa::neon) == WASTE_ISA_NEON);
static_assert(static_cast<int>(IoBackend::threads) == WASTE_IO_THREADS);
static_assert(from_model<float> == WASTE_FROM_MODEL && from_model<std::size_t> == SIZE_MAX);

std::filesystem::path optional_path(const char* path) { return path == nullptr ? "" : path; }

PipelineOptions pipeline_options(const waste_engine_options& c) {
  const auto cpus = array(c.cpus, c.cpu_count, "cpus");
  return {.isa = enumerator(c.isa, Isa::neon, "isa"),
          .threads = c.threads,
          .cpus = {cpus.begin(), cpus.end()},
          .io = enumerator(c.io, IoBackend::threads, "io"),
          .direct_io = c.direct_io != 0,
          .io_depth = c.io_depth,
          .io_threads = c.io_threads,
          .io_limit_bytes_per_s = c.io_limit_bytes_per_s,
          .fetch_queue = c.fetch_queue,
          .ready_queue = c.ready_queue,
          .merge_queue = c.merge_queue,
          .prefetch_distance = c.prefetch_distance,
          .prefetch_width = c.prefetch_width,
          .cache_bytes = c.cache_bytes == UINT64_MAX ? std::nullopt : std::optional(c.cache_bytes),
          .serial = c.serial != 0,
          .trace_file = optional_path(c.trace_file)};
}

}  // namespace

waste_engine_options default_engine_options() {
  const EngineOptions engine;
  const PipelineOptions& pipeline = engine.pipeline;
  return {.cache_bytes = UINT64_MAX,
          .context = engine.context,
          .sessions = engine.sessions,
          .image_patches = engine.image_patches,
          .state_dir_bytes = engine.state_dir_bytes,
          .direct_io = pipeline.direct_io,
          .io_depth = pipeline.io_depth,
          .io_threads = pipeline.io_threads,
          .fetch_queue = pipeline.fetch_queue,
          .ready_queue = pipeline.ready_queue,
          .merge_queue = pipeline.merge_queue,
          .prefetch_distance = pipeline.prefetch_distance,
          .prefetch_width = pipeline.prefetch_width,
          .draft = SIZE_MAX};
}

waste_generate_options default_generate_options() {
  const GenerateOptions defaults;
  return {.max_tokens = defaults.max_tokens,
          .top_k = defaults.top_k,
          .temperature = defaults.temperature,
          .top_p = defaults.top_p,
          .min_p = defaults.min_p,
          .repetition_penalty = defaults.repetition_penalty,
          .presence_penalty = defaults.presence_penalty,
          .frequency_penalty = defaults.frequency_penalty};
}

EngineOptions from_c(const waste_engine_options* given) {
  const waste_engine_options c = read_sized(given, default_engine_options(), "waste_engine_options");
  EngineOptions options;
  options.budget_bytes = c.budget_bytes;
  options.context = c.context;
  options.exact_context = c.exact_context != 0;
  options.host_bytes = c.host_bytes;
  if (c.draft != SIZE_MAX) options.draft = c.draft;
  options.warm_start = c.warm_start != 0;
  options.batch = c.batch;
  options.sessions = c.sessions;
  options.kv_f16 = c.kv_f16 != 0;
  options.image_patches = c.image_patches;
  options.snapshots = c.snapshots != 0;
  options.state_dir = optional_path(c.state_dir);
  options.state_dir_bytes = c.state_dir_bytes;
  options.verify = c.verify != 0;
  options.lock_trunk = c.lock_trunk != 0;
  for (const char* mirror : array(c.mirrors, c.mirror_count, "mirrors")) {
    options.mirrors.emplace_back(required(mirror, "a mirror"));
  }
  options.usage_file = optional_path(c.usage_file);
  options.pipeline = pipeline_options(c);
  if (c.on_load != nullptr) {
    options.on_load = [tell = c.on_load, user = c.user](auto done, auto total) { tell(user, done, total); };
  }
  if (c.on_note != nullptr) {
    options.on_note = [tell = c.on_note, user = c.user](std::string_view line) {
      tell(user, std::string(line).c_str());
    };
  }
  return options;
}

GenerateOptions from_c(const waste_generate_options* given) {
  const waste_generate_options c = read_sized(given, default_generate_options(), "waste_generate_options");
  GenerateOptions options;
  options.max_tokens = c.max_tokens;
  options.temperature = c.temperature;
  options.top_k = c.top_k;
  options.top_p = c.top_p;
  options.min_p = c.min_p;
  options.repetition_penalty = c.repetition_penalty == 0 ? 1 : c.repetition_penalty;
  options.repetition_window = c.repetition_window;
  options.presence_penalty = c.presence_penalty;
  options.frequency_penalty = c.frequency_penalty;
  for (const waste_logit_bias& entry : array(c.logit_bias, c.logit_bias_count, "logit_bias")) {
    options.logit_bias.push_back({entry.token, entry.bias});
  }
  if (c.limit_reasoning != 0) options.max_reasoning_tokens = c.max_reasoning_tokens;
  if (c.schema != nullptr) options.schema = c.schema;
  if (c.has_seed != 0) options.seed = c.seed;
  for (const char* text : array(c.stop_strings, c.stop_string_count, "stop_strings")) {
    options.stop_strings.emplace_back(required(text, "a stop string"));
  }
  const auto stop_tokens = array(c.stop_tokens, c.stop_token_count, "stop_tokens");
  options.stop_tokens.assign(stop_tokens.begin(), stop_tokens.end());
  options.ignore_end_token = c.ignore_end_token != 0;
  if (c.logprobs != 0) options.logprobs = c.top_logprobs;
  if (c.on_progress != nullptr) {
    options.on_progress = [tell = c.on_progress, user = c.progress_user](auto done, auto total) {
      tell(user, done, total);
    };
  }
  return options;
}

Image from_c(const waste_image& given, std::string name) {
  const auto bytes = array(static_cast<const char*>(given.bytes), given.byte_count, "an image's bytes");
  return {std::move(name), {bytes.begin(), bytes.end()}};
}

Message from_c(const waste_message& given, std::size_t index) {
  Message message{required(given.role, "a message's role"), required(given.text, "a message's text"), {}};
  for (const waste_image& image : array(given.images, given.image_count, "a message's images")) {
    message.images.push_back(from_c(image, fmt::format("messages[{}].images[{}]", index, message.images.size())));
  }
  return message;
}

waste_tool_call to_c(const ToolCall& call) {
  return {sizeof(waste_tool_call), call.id.c_str(), call.name.c_str(), call.arguments.c_str()};
}

waste_model_info to_c(const ModelInfo& info) {
  waste_model_info c{.layers = info.layers,
                     .experts = info.experts,
                     .top_k = info.top_k,
                     .hidden = info.hidden,
                     .vocab = info.vocab,
                     .params_total = info.params_total,
                     .params_active = info.params_active,
                     .expert_bytes = info.expert_bytes,
                     .trained_context = info.trained_context,
                     .sampling_top_k = info.sampling.top_k,
                     .temperature = info.sampling.temperature,
                     .top_p = info.sampling.top_p,
                     .min_p = info.sampling.min_p,
                     .repetition_penalty = info.sampling.repetition_penalty,
                     .presence_penalty = info.sampling.presence_penalty,
                     .frequency_penalty = info.sampling.frequency_penalty,
                     .record_bytes = info.record_bytes,
                     .has_vision = info.has_vision};
  copy_text(info.architecture, c.architecture);
  copy_text(info.quantization, c.quantization);
  return c;
}

waste_chat_format to_c(const ChatFormat& format) {
  waste_chat_format c{.tools = format.tools, .images = format.images, .thinking = format.thinking};
  copy_text(format.name, c.name);
  copy_text(fmt::format("{}", fmt::join(format.efforts, " ")), c.efforts);
  return c;
}

waste_memory_plan to_c(const MemoryPlan& memory) {
  return {.budget_bytes = memory.budget_bytes,
          .floor_bytes = memory.floor_bytes,
          .resident_floor_bytes = memory.resident_floor_bytes,
          .recommended_bytes = memory.recommended_bytes,
          .trunk_bytes = memory.trunk_bytes,
          .streamed_trunk_bytes = memory.streamed_trunk_bytes,
          .state_bytes = memory.state_bytes,
          .scratch_bytes = memory.scratch_bytes,
          .expert_cache_bytes = memory.expert_cache_bytes,
          .min_expert_cache_bytes = memory.min_expert_cache_bytes,
          .token_expert_bytes = memory.token_expert_bytes,
          .snapshot_bytes = memory.snapshot_bytes,
          .vision_bytes = memory.vision_bytes,
          .context_bytes = memory.context_bytes,
          .context = memory.context,
          .batch = memory.batch};
}

waste_stats to_c(const Stats& stats) {
  waste_stats c{.prefill_tokens = stats.prefill_tokens,
                .reused_tokens = stats.reused_tokens,
                .tokens = stats.tokens,
                .decode_tokens = stats.decode_tokens,
                .prefill_s = stats.prefill_s,
                .decode_s = stats.decode_s,
                .experts_hit = stats.pipeline.experts_hit,
                .experts_prefetched = stats.pipeline.experts_prefetched,
                .experts_missed = stats.pipeline.experts_missed,
                .prefetch_wasted = stats.pipeline.prefetch_wasted,
                .bytes_read = stats.pipeline.bytes_read,
                .io_wait_s = stats.pipeline.io_wait_s,
                .peak_rss_bytes = stats.peak_rss_bytes,
                .drafted_tokens = stats.drafted_tokens,
                .accepted_tokens = stats.accepted_tokens,
                .decode_steps = stats.decode_steps,
                .reads_retried = stats.pipeline.reads_retried,
                .budget_bytes = stats.budget_bytes,
                .cache_bytes = stats.pipeline.cache_bytes,
                .rss_bytes = stats.rss_bytes,
                .threads = stats.pipeline.threads,
                .direct_io = stats.pipeline.direct_io};
  copy_text(stats.pipeline.io_backend, c.io_backend);
  copy_text(stats.pipeline.isa, c.isa);
  c.stage_count = std::min(stats.pipeline.stages.size(), std::size(c.stages));
  for (std::size_t index = 0; index < c.stage_count; ++index) {
    const StageStats& stage = stats.pipeline.stages[index];
    c.stages[index] = {.busy_s = stage.busy_s, .blocked_s = stage.blocked_s, .peak_queue = stage.peak_queue};
    copy_text(stage.name, c.stages[index].name);
  }
  return c;
}

}  // namespace waste::c_api
