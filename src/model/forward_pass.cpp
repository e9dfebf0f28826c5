#include "model/forward_pass.hpp"

#include <cmath>

#include "model/parts/router.hpp"
#include "support/fail.hpp"

namespace waste::model {
namespace {

/// The residual stream, and a block's input and output. The stream comes first, for residual().
Buffers<3> stream_buffers(const Network& network) {
  return {{network.inventory().scratch.stream_width, network.spec().hidden, network.spec().hidden}};
}

std::size_t step_scratch_bytes(const Network& network, std::size_t rows) {
  return rows * (stream_buffers(network).floats_per_row() + network.inventory().scratch.block_floats) * sizeof(float);
}

ComputeShape compute_shape(const Network& network, kernels::Isa isa, std::size_t rows) {
  return {network.weights(), isa, rows, network.inventory().scratch.tile_floats};
}

}  // namespace

std::uint64_t ForwardPass::bytes(const Network& network, kernels::Isa isa, std::size_t rows, std::size_t workers) {
  constexpr std::uint64_t partly_used_huge_pages = 2 * (2 * mib);
  return step_scratch_bytes(network, rows) + compute_shape(network, isa, rows).bytes(workers) +
         RouteGuesser::bytes(network) + partly_used_huge_pages;
}

std::size_t ForwardPass::residual_bytes(const Network& network, std::size_t rows) {
  return rows * Buffers<1>::stride(network.inventory().scratch.stream_width) * sizeof(float);
}

ForwardPass::ForwardPass(const Network& network, std::size_t rows, const pipeline::Context& context,
                         pipeline::Pipeline& pipeline, pipeline::TrunkStream* stream)
    : network_(network),
      pipeline_(pipeline),
      tracer_(context.tracer),
      compute_(compute_shape(network, context.isa, rows), context.isa, context.executor, stream),
      guesser_(network),
      scratch_(step_scratch_bytes(network, rows), io::Memory::Pages::huge),
      route_ids_(rows * network.inventory().experts().top_k),
      route_weights_(route_ids_.size()) {}

std::optional<std::size_t> ForwardPass::run(const Request& request) {
  const std::size_t rows = request.positions.size();
  compute_.begin(request.arithmetic, request.cancelled);
  pipeline_.begin_step(rows, request.arithmetic);

  Scratch scratch(scratch_.as<float>().data(), rows);
  const auto [stream, x, y] = scratch.take(stream_buffers(network_));
  for (std::size_t row = 0; row < rows && request.first_sublayer == 0; ++row) {
    const std::span<float> embedding = stream[row].first(x.width);
    request.embed(row, embedding);
    compute_.floats().scale(network_.spec().embedding.scale, embedding, embedding);
  }

  const Residual& residual = network_.residual();
  const Sublayer* current = nullptr;
  const auto predict = [&](const pipeline::Guesses& guesses, Rows guess, Rows scores) {
    const Sublayer& later = network_.mixture(guesses.bank);
    residual.peek(compute_, *current, x, later, stream, guess);
    guesser_.guess(compute_, *current, guess, scores, guesses);
  };
  const auto routed = [&](std::size_t bank, ConstRows logits) { guesser_.learn(compute_, bank, logits); };
  const std::size_t routes = rows * network_.inventory().experts().top_k;
  const auto experts = [&](const pipeline::Layer& layer) { pipeline_.forward(layer); };
  const Step step{request.positions,
                  compute_,
                  experts,
                  std::span(route_ids_).first(routes),
                  std::span(route_weights_).first(routes),
                  predict,
                  routed};

  for (std::size_t layer = 0, next = 0; layer < network_.layers().size(); ++layer) {
    if (request.before_layer && next >= request.first_sublayer) request.before_layer(layer);
    for (const Sublayer& sublayer : network_.layers()[layer]) {
      const std::size_t index = next++;
      if (index < request.first_sublayer) continue;
      if (index > request.first_sublayer && request.pause && request.pause()) return index;
      const pipeline::TraceSpan span(tracer_, sublayer.block->kind());
      current = &sublayer;
      residual.read(compute_, sublayer, stream, x);
      std::size_t bank = 0;
      while (bank < network_.inventory().banks.size() && network_.mixture(bank).index < index) ++bank;
      if (sublayer.block->router() == nullptr && bank < network_.inventory().banks.size()) {
        const Buffers<1> scores{{network_.mixture(bank).block->router()->score_width()}};
        pipeline_.anticipate(bank, rows, [&](const pipeline::Guesses& guesses) {
          predict(guesses, y, Scratch(scratch).take(scores)[0]);
        });
      }
      sublayer.block->forward(step, scratch, x, y);
      residual.write(compute_, sublayer, y, stream);
    }
  }
  residual.finish(compute_, network_.final_norm(), stream, x);
  normalised_ = x;
  return std::nullopt;
}

void ForwardPass::logits(std::size_t first_row, Rows out, pipeline::CancelCheck cancelled) {
  const pipeline::TraceSpan span(tracer_, "head");
  compute_.begin(kernels::Arithmetic::matvec, cancelled);
  compute_.multiply(normalised_.rows(first_row, out.count), {{network_.head(), out}});
  const float scale = network_.spec().head.scale;
  for (std::size_t row = 0; row < out.count; ++row) {
    if (scale != 1) compute_.floats().scale(scale, out[row], out[row]);
    if (!std::isfinite(compute_.floats().dot(out[row], out[row]))) {
      fail(ErrorCode::bad_file,
           "the model computed values that are not finite, so its weights are damaged; check it with verify");
    }
    if (const float cap = network_.spec().head.cap; cap != 0) compute_.floats().soft_cap(cap, out[row]);
  }
}

}  // namespace waste::model
