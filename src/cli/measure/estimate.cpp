#include "cli/measure/estimate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "support/sizes.hpp"

namespace waste::measure {
namespace {

using kernels::TrunkFormat;

constexpr std::size_t estimate_passes = 5;
constexpr std::size_t short_prompt_tokens = 20;
/// The kernels run no faster for each weight on more tokens, or on larger experts, than these.
constexpr std::size_t most_timed_tokens = 128;
constexpr container::ExpertShape largest_timed_expert{4096, 2048};
/// By profile, the rest is norms, routing, the input's tables and waiting for the last thread.
constexpr double timed_share_of_token = 0.9;

/// The share of the shorter of computing and reading that the pipeline fails to hide behind the longer.
double unhidden_share(const PipelineOptions& options) {
  if (options.serial) return 1;
  return options.prefetch_distance == 0 ? 0.7 : 0.2;
}

/// The bytes of experts that generation reads for each that it needs: with real routing, one hint in nine is wrong.
double read_per_missed(const PipelineOptions& options) {
  return options.serial || options.prefetch_distance == 0 ? 1 : 1.08;
}

double overlapped(double compute_s, double disk_s, double unhidden) {
  return std::max(compute_s, disk_s) + unhidden * std::min(compute_s, disk_s);
}

/// The plan's cache is what remains with a batch, snapshots and the context all full. Until then it has their memory.
std::uint64_t early_cache_bytes(const MemoryPlan& memory, const PipelineOptions& options) {
  if (options.cache_bytes || memory.budget_bytes <= memory.resident_floor_bytes) return memory.expert_cache_bytes;
  return std::max(memory.expert_cache_bytes,
                  memory.budget_bytes - memory.resident_floor_bytes + memory.min_expert_cache_bytes);
}

/// A cache that keeps what it reads until it is full. Sizes are in tokens' worth of experts.
struct FillingCache {
  double capacity = 0;
  double model = 0;
  double locality = 0;
  double held = 0;

  /// Returns what so many tokens read.
  double serve(std::size_t tokens) {
    double read = 0;
    for (std::size_t token = 0; token < tokens; ++token) {
      const double missed = 1 - expected_hit_rate(held, model, locality);
      read += missed;
      held = std::min(capacity, held + missed);
    }
    return read;
  }
};

double fresh_bytes_per_s(std::size_t bytes) {
  const io::Memory memory(bytes, io::Memory::Pages::huge);
  const auto start = pipeline::Clock::now();
  for (std::size_t at = 0; at < bytes; at += 4 * kib) *static_cast<volatile std::byte*>(memory.data() + at) = {};
  return static_cast<double>(bytes) / pipeline::seconds(pipeline::Clock::now() - start);
}

}  // namespace

/// Routing at random would miss in proportion to what is not cached. The second factor is what locality saves.
double expected_hit_rate(double cache_tokens, double model_tokens, double locality) {
  if (cache_tokens >= model_tokens) return 1;
  const double missed = (1 - cache_tokens / model_tokens) * std::pow(1 + 1.5 * cache_tokens, -locality);
  return std::min(cache_tokens, 1 - missed);
}

std::uint64_t token_bytes(const MemoryPlan& memory) { return memory.trunk_bytes + memory.token_expert_bytes; }

Estimate estimate_speed(const ModelInfo& info, const MemoryPlan& memory, const Costs& costs, double disk_bytes_per_s,
                        const PipelineOptions& options, double locality) {
  const auto token = static_cast<double>(std::max<std::uint64_t>(1, memory.token_expert_bytes));
  const auto streamed = static_cast<double>(memory.streamed_trunk_bytes);
  const double model = static_cast<double>(info.expert_bytes) / token;
  const double capacity = std::min(model, static_cast<double>(early_cache_bytes(memory, options)) / token);
  const auto disk_s = [&](double bytes) { return disk_bytes_per_s > 0 ? bytes / disk_bytes_per_s : 0; };

  FillingCache cache{capacity, model, locality};
  cache.serve(short_prompt_tokens);
  const double held_before = cache.held;
  Estimate estimate{.hit_rate = expected_hit_rate(capacity, model, locality), .compute_s = costs.token_s};
  const double missed_bytes = cache.serve(estimated_reply_tokens) * token / estimated_reply_tokens;
  estimate.read_bytes = missed_bytes * read_per_missed(options) + streamed;
  estimate.disk_s = disk_s(estimate.read_bytes);
  const double fresh_bytes = (cache.held - held_before) * token / estimated_reply_tokens;
  const double busy_s = costs.token_s + estimate.read_bytes * costs.read_byte_s + fresh_bytes * costs.fresh_byte_s;
  estimate.tokens_per_s = 1 / overlapped(busy_s, estimate.disk_s, unhidden_share(options));
  estimate.full_context_tokens_per_s =
      1 / overlapped(busy_s + costs.full_context_s, estimate.disk_s, unhidden_share(options));

  // A step reads each expert that any of its positions chose, unless an earlier step left it in the cache.
  const std::size_t batch = std::clamp<std::size_t>(memory.batch, 1, estimated_prompt_tokens);
  const auto steps = static_cast<double>(divide_up(estimated_prompt_tokens, batch));
  const double each_step = FillingCache{model, model, locality}.serve(batch);
  const double in_all = FillingCache{model, model, locality}.serve(estimated_prompt_tokens);
  const double experts = std::max(in_all, each_step + (steps - 1) * each_step * (1 - estimate.hit_rate));
  const double read = experts * token + steps * streamed;
  const double prompt_s =
      costs.prompt_s + read * costs.read_byte_s + std::min(in_all, capacity) * token * costs.fresh_byte_s;
  estimate.prompt_tokens_per_s = estimated_prompt_tokens / overlapped(prompt_s, disk_s(read), unhidden_share(options));
  return estimate;
}

Estimator::Estimator(PipelineOptions options, std::uint64_t most_bytes)
    : options_(std::move(options)), workbench_bytes_(uncached_bytes(engine::choose_threads(options_), most_bytes)) {
  options_.trace_file.clear();
}

Estimate Estimator::estimate(const engine::Description& description, const MemoryPlan& memory, const DiskRate& disk) {
  const double locality = description.manifest().source.name == "noise" ? noise_locality : trained_locality;
  Costs all = costs(description, memory);
  all.read_byte_s += disk.cores_s_per_byte;
  return estimate_speed(description.info(), memory, all, disk.bytes_per_s, options_, locality);
}

Costs Estimator::costs(const engine::Description& description, const MemoryPlan& memory) {
  // The workbench must hold a matrix of the timed expert, and a task of the widest trunk format.
  const std::size_t least_bytes = std::clamp<std::uint64_t>(description.info().record_bytes, 4 * mib, 32 * mib);
  if (!workbench_ || workbench_bytes_ < least_bytes) {
    workbench_bytes_ = std::max(workbench_bytes_, least_bytes);
    workbench_.emplace(options_, workbench_bytes_);
  }
  const auto threads = static_cast<double>(workbench_->threads());
  const double fresh = rate("fresh memory", [&] { return fresh_bytes_per_s(workbench_bytes_ / 4); });
  // The checksum is one pass over a record.
  Costs costs{.read_byte_s = 1 / ram_bytes_per_s(), .fresh_byte_s = 1 / (fresh * threads)};
  const std::size_t batch = std::clamp<std::size_t>(memory.batch, 1, estimated_prompt_tokens);
  add_trunk(description, batch, costs);
  add_experts(description, batch, costs);
  add_state(description, memory, costs);
  costs.token_s /= timed_share_of_token;
  return costs;
}

void Estimator::add_trunk(const engine::Description& description, std::size_t batch, Costs& costs) {
  for (const model::Matrix& matrix : description.network().weights().matrices()) {
    if (!matrix.is_multiplied()) continue;
    const kernels::RowFormat& row = matrix.stored.row;
    const double bytes_per_s = row.format == TrunkFormat::f32
                                   ? ram_bytes_per_s()
                                   : rate(fmt::format("trunk matvec {}", static_cast<int>(row.format)),
                                          [&] { return workbench_->trunk_matvec_bytes_per_s(row.format); });
    const double once_s = static_cast<double>(matrix.rows() * (row.code_bytes() + row.scale_bytes())) / bytes_per_s;
    costs.token_s += once_s;
    const bool is_head = matrix.rows() == description.model().vocab;  // only the last position needs it
    const auto multiply_adds = static_cast<double>(estimated_prompt_tokens * matrix.rows() * matrix.cols());
    costs.prompt_s += is_head ? once_s : multiply_adds / matmul_per_s(row.format, batch);
  }
}

void Estimator::add_experts(const engine::Description& description, std::size_t batch, Costs& costs) {
  const pipeline::Shape experts = description.expert_shape();
  if (experts.bank_experts.empty()) return;
  const auto weights =
      static_cast<double>(experts.bank_experts.size() * experts.top_k * 3 * experts.width * experts.intermediate);
  const container::ExpertShape shape{std::min(experts.width, largest_timed_expert.width),
                                     std::min(experts.intermediate, largest_timed_expert.intermediate)};
  const std::string name = container::format_label(experts.format);
  costs.token_s += weights / rate(name, [&] { return workbench_->expert_matvec_weights_per_s(experts.format, shape); });

  const std::size_t shared_by = batch * experts.top_k / experts.bank_experts.front();
  const std::size_t tokens = std::bit_floor(std::clamp<std::size_t>(shared_by, 1, most_timed_tokens));
  costs.prompt_s += estimated_prompt_tokens * weights / rate(fmt::format("{} for {}", name, tokens), [&] {
                      return workbench_->expert_matmul_per_s(experts.format, shape, tokens);
                    });
}

/// Attention and recurrence are f32 arithmetic, like a 16-bit trunk's products.
void Estimator::add_state(const engine::Description& description, const MemoryPlan& memory, Costs& costs) {
  const double multiply_add_s = 1 / matmul_per_s(TrunkFormat::bf16, most_timed_tokens);
  const double value_s = sizeof(float) / ram_bytes_per_s();
  // The delta rule decays, reads, updates and reads again each value of its state, which goes back to RAM.
  const auto recurrent = static_cast<double>(description.inventory().state.recurrent_floats);
  costs.token_s += recurrent * (2 * value_s + 4 * multiply_add_s);
  costs.prompt_s += estimated_prompt_tokens * recurrent * 4 * multiply_add_s;

  for (const std::vector<model::Sublayer>& layer : description.network().layers()) {
    const auto arithmetic_s = [&](std::size_t length) {
      return static_cast<double>(layer.front().block->reading(length - 1).multiply_adds) * multiply_add_s;
    };
    const auto token_s = [&](std::size_t length) {
      return arithmetic_s(length) + static_cast<double>(layer.front().block->reading(length - 1).values) * value_s;
    };
    const double early_s = token_s(std::min(memory.context, short_prompt_tokens + estimated_reply_tokens / 2));
    costs.token_s += early_s;
    costs.full_context_s += token_s(memory.context) - early_s;
    costs.prompt_s += estimated_prompt_tokens * arithmetic_s(estimated_prompt_tokens / 2);
  }
}

double Estimator::ram_bytes_per_s() {
  return rate("RAM", [&] { return workbench_->read_bytes_per_s(); });
}

double Estimator::matmul_per_s(TrunkFormat format, std::size_t tokens) {
  if (format == TrunkFormat::f32) format = TrunkFormat::bf16;
  tokens = std::bit_floor(std::min(tokens, most_timed_tokens));
  return rate(fmt::format("trunk matmul {} for {}", static_cast<int>(format), tokens),
              [&] { return workbench_->trunk_matmul_per_s(format, tokens); });
}

double Estimator::rate(const std::string& name, pipeline::FunctionRef<double()> pass) {
  const auto [known, is_new] = rates_.try_emplace(name);
  if (is_new) known->second = median_of(estimate_passes, pass);
  return known->second;
}

}  // namespace waste::measure
