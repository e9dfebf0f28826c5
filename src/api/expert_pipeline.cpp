#include <algorithm>

#include "api/expert_set.hpp"
#include "engine/errors.hpp"
#include "engine/runtime.hpp"
#include "io/system.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste {
namespace {

PipelineOptions with_backend_for(const ExpertSet& experts, PipelineOptions options) {
  if (!experts.read) return options;
  if (options.io == IoBackend::uring) {
    fail(ErrorCode::invalid_argument, "a host's own reader runs on the threads back end, not on io_uring");
  }
  options.io = IoBackend::threads;
  return options;
}

std::size_t slots_within(const ExpertPipelineOptions& options, const pipeline::Footprint& footprint) {
  const std::uint64_t budget =
      options.budget_bytes > 0 ? options.budget_bytes : io::memory_status().available_bytes / 2;
  const std::uint64_t fixed = footprint.working_bytes + engine::runtime_bytes(options.pipeline);
  const std::uint64_t floor = fixed + footprint.min_slots * footprint.slot_bytes;
  if (budget < floor) {
    fail(ErrorCode::out_of_memory,
         "a budget of {} is below this pipeline's floor of {}; raise budget_bytes or lower prefill_tokens",
         format_size(budget), format_size(floor));
  }
  return std::min(budget - fixed, options.pipeline.cache_bytes.value_or(budget)) / footprint.slot_bytes;
}

pipeline::Pipeline open_pipeline(pipeline::Experts experts, const ExpertPipelineOptions& options,
                                 const pipeline::Context& context) {
  constexpr std::size_t most_tokens = std::size_t{1} << 20;
  if (std::max(options.prefill_tokens, options.decode_tokens) > most_tokens) {
    fail(ErrorCode::invalid_argument, "a step can have at most {} tokens", most_tokens);
  }
  const pipeline::Capacity capacity{options.prefill_tokens, options.decode_tokens};
  const std::size_t slots =
      slots_within(options, pipeline::Pipeline::footprint(experts.shape, options.pipeline, capacity, context.isa,
                                                          context.executor.workers()));
  return {std::move(experts), options.pipeline, capacity, slots, context};
}

void copy_hints(std::span<const std::uint32_t> hints, std::size_t count, std::span<std::uint32_t> ids) {
  const std::size_t tokens = ids.size() / count;
  const std::size_t given = hints.size() / tokens;
  for (std::size_t token = 0; token < tokens; ++token) {
    std::ranges::copy(hints.subspan(token * given, std::min(given, count)), ids.subspan(token * count).begin());
  }
}

kernels::Activation activation_of(const ExpertSet& experts) {
  if (experts.gate_beta > 0) return {kernels::Activation::Kind::situ, experts.gate_beta, experts.up_beta};
  return {};
}

}  // namespace

struct ExpertPipeline::Impl {
  Impl(const ExpertSet& experts, const ExpertPipelineOptions& options)
      : width(experts.layout.width),
        activation(activation_of(experts)),
        runtime(with_backend_for(experts, options.pipeline)),
        pipeline(open_pipeline(api::open_experts(experts, options.pipeline.direct_io, reader_failure), options,
                               runtime.context())) {}

  void check_sizes(const ExpertLayer& layer) const {
    if (tokens == 0) fail(ErrorCode::invalid_argument, "forward() needs a begin_step() of at least one token");
    if (layer.input.size() != tokens * width || layer.output.size() != tokens * width) {
      fail(ErrorCode::invalid_argument, "a step of {} tokens needs an input and an output of {} values, not {} and {}",
           tokens, tokens * width, layer.input.size(), layer.output.size());
    }
    if (layer.hints.size() % tokens != 0) {
      fail(ErrorCode::invalid_argument, "{} hints cannot be shared between {} tokens", layer.hints.size(), tokens);
    }
  }

  void forward(const ExpertLayer& layer) {
    check_sizes(layer);
    const auto predictor = [&](const pipeline::Guesses& guesses) {
      if (layer.predict) {
        layer.predict(guesses.bank, guesses.width, guesses.ids);
      } else if (guesses.bank == layer.bank + 1) {
        copy_hints(layer.hints, guesses.width, guesses.ids);
      }
    };
    const auto stopped = [&] { return layer.stop.stop_requested(); };
    pipeline::Layer call{.bank = layer.bank,
                         .ids = layer.ids,
                         .weights = layer.weights,
                         .input = {layer.input.data(), tokens, width, width},
                         .output = {layer.output.data(), tokens, width, width},
                         .arithmetic = arithmetic,
                         .cancelled = stopped,
                         .activation = activation};
    if (layer.meanwhile) call.meanwhile = layer.meanwhile;
    if (layer.predict || !layer.hints.empty()) call.predictor = predictor;
    try {
      pipeline.forward(call);
    } catch (const io::Error&) {
      reader_failure.rethrow_if_any();
      throw;
    }
  }

  std::size_t width;
  kernels::Activation activation;
  std::size_t tokens = 0;
  kernels::Arithmetic arithmetic = kernels::Arithmetic::matvec;
  api::ReaderFailure reader_failure;
  engine::Runtime runtime;
  pipeline::Pipeline pipeline;
};

ExpertPipeline::ExpertPipeline(const ExpertSet& experts, const ExpertPipelineOptions& options)
    : impl_(engine::translating_errors([&] { return std::make_unique<Impl>(experts, options); })) {}

ExpertPipeline::ExpertPipeline(ExpertPipeline&&) noexcept = default;
ExpertPipeline& ExpertPipeline::operator=(ExpertPipeline&&) noexcept = default;
ExpertPipeline::~ExpertPipeline() = default;

void ExpertPipeline::begin_step(std::size_t tokens, StepKind kind) {
  impl_->tokens = tokens;
  impl_->arithmetic = kind == StepKind::prefill ? kernels::Arithmetic::matmul : kernels::Arithmetic::matvec;
  engine::translating_errors([&] { impl_->pipeline.begin_step(tokens, impl_->arithmetic); });
}

void ExpertPipeline::forward(const ExpertLayer& layer) {
  engine::translating_errors([&] { impl_->forward(layer); });
}

PipelineStats ExpertPipeline::stats() const {
  return engine::translating_errors([&] { return impl_->pipeline.stats(); });
}

}  // namespace waste
