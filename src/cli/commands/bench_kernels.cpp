#include "cli/commands/bench_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/speed_estimate.hpp"
#include "cli/measure/workbench.hpp"
#include "container/manifest.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

using kernels::ExpertFormat;
using kernels::NumberType;
using kernels::TrunkFormat;
using measure::median_of;

/// Kimi-Linear's experts, and the tokens that each gets of a batch of 512.
constexpr container::ExpertShape timed_expert{2304, 1024};
constexpr std::size_t expert_batch = 16;
constexpr std::size_t trunk_batch = 256;
constexpr std::size_t matvec_passes = 9;
constexpr std::size_t matmul_passes = 3;

Json time_trunk(measure::Workbench& workbench, TrunkFormat format) {
  // Each pass is compared with a plain read just before it, since the rate of RAM drifts on a shared machine.
  const auto share = [&] {
    const double ram = workbench.read_bytes_per_s();
    return workbench.trunk_matvec_bytes_per_s(format) / ram;
  };
  return {{"matvec_share_of_ram", median_of(matvec_passes, share)},
          {"matmul_mac_per_s",
           median_of(matmul_passes, [&] { return workbench.trunk_matmul_per_s(format, trunk_batch); })}};
}

Json time_experts(measure::Workbench& workbench, const ExpertFormat& format) {
  return {{"matvec_weights_per_s",
           median_of(matvec_passes, [&] { return workbench.expert_matvec_weights_per_s(format, timed_expert); })},
          {"matmul_mac_per_s", median_of(matmul_passes, [&] {
             return workbench.expert_matmul_per_s(format, timed_expert, expert_batch);
           })}};
}

void print_kernels(const Json& json, Console& console) {
  const auto billions = [](const Json& rate) { return rate.get<double>() / 1e9; };
  console.print(fmt::format("{}, {} threads; RAM reads at {}\n", json["isa"].get<std::string>(),
                            json["threads"].get<int>(), format_rate(json["ram_bytes_per_s"])));
  console.print(fmt::format("\n{:<10}{:>22}{:>20} tokens\n", "trunk", "one token", trunk_batch));
  for (const auto& [name, rates] : json["trunk"].items()) {
    console.print(fmt::format("{:<10}{:>7.0f}% of RAM's rate{:>19.1f} G MAC/s\n", name,
                              100 * rates["matvec_share_of_ram"].get<double>(), billions(rates["matmul_mac_per_s"])));
  }
  console.print(fmt::format("\n{:<10}{:>22}{:>20} tokens\n", "experts", "one token", expert_batch));
  for (const auto& [name, rates] : json["experts"].items()) {
    console.print(fmt::format("{:<10}{:>10.1f} G weights/s{:>19.1f} G MAC/s\n", name,
                              billions(rates["matvec_weights_per_s"]), billions(rates["matmul_mac_per_s"])));
  }
}

}  // namespace

void bench_kernels(const EngineOptions& options, bool as_json, const Interrupt& interrupt, Console& console) {
  // The noise must hold one matrix of the widest format.
  const std::uint64_t most_bytes = options.budget_bytes != 0 ? std::max(4 * mib, options.budget_bytes / 4) : gib;
  measure::Workbench workbench(options.pipeline,
                               2 * measure::uncached_bytes(engine::choose_threads(options.pipeline), most_bytes));
  Json json{{"isa", kernels::isa_name(workbench.isa())},
            {"threads", workbench.threads()},
            {"ram_bytes_per_s", median_of(matvec_passes, [&] { return workbench.read_bytes_per_s(); })}};
  for (const auto& [name, format] : {std::pair{"Q4G", TrunkFormat::q4g},
                                     {"Q8G", TrunkFormat::q8g},
                                     {"FP8", TrunkFormat::fp8},
                                     {"BF16", TrunkFormat::bf16}}) {
    interrupt.check();
    json["trunk"][name] = time_trunk(workbench, format);
  }
  const ExpertFormat vq4p{.stages = 4, .entries = 64, .index_bits = 6};
  for (const ExpertFormat& format :
       {ExpertFormat::vq(2), ExpertFormat::vq(3), vq4p, ExpertFormat::nibble(2), ExpertFormat::nibble(3),
        ExpertFormat::nibble(4), ExpertFormat::mxfp4(), ExpertFormat::int4(32, NumberType::bf16),
        ExpertFormat::fp8(128, 128), ExpertFormat::floats(NumberType::bf16), ExpertFormat::floats(NumberType::f16)}) {
    interrupt.check();
    json["experts"][container::format_label(format)] = time_experts(workbench, format);
  }
  as_json ? console.print_json(json) : print_kernels(json, console);
}

}  // namespace waste::cli
