#include "model/forward_pass.hpp"

#include <algorithm>
#include <cmath>

#include "support/fail.hpp"

namespace waste::model {
namespace {

/// The running sum, the finished sums, and a block's input and output.
Buffers<4> stream_buffers(const Model& model) {
  return {{model.hidden, model.finished_sums * model.hidden, model.hidden, model.hidden}};
}

std::size_t most_of(const Model& model, std::size_t (Block::*floats)() const) {
  std::size_t most = 0;
  for (const Sublayer& sublayer : model.sublayers) most = std::max(most, (*sublayer.block.*floats)());
  return most;
}

std::size_t step_scratch_bytes(const Model& model, std::size_t rows) {
  return rows * (stream_buffers(model).floats_per_row() + most_of(model, &Block::scratch_floats_per_row)) *
         sizeof(float);
}

ComputeShape compute_shape(const Model& model, kernels::Isa isa, std::size_t rows) {
  return {model.weights, isa, rows, most_of(model, &Block::tile_floats_per_row)};
}

}  // namespace

std::uint64_t ForwardPass::bytes(const Model& model, kernels::Isa isa, std::size_t rows, std::size_t workers) {
  constexpr std::uint64_t partly_used_huge_pages = 2 * (2 * mib);
  return step_scratch_bytes(model, rows) + compute_shape(model, isa, rows).bytes(workers) + partly_used_huge_pages;
}

ForwardPass::ForwardPass(const Model& model, std::size_t rows, const pipeline::Context& context,
                         pipeline::Pipeline& pipeline, pipeline::TrunkStream* stream)
    : model_(model),
      pipeline_(pipeline),
      tracer_(context.tracer),
      compute_(compute_shape(model, context.isa, rows), context.isa, context.executor, stream),
      scratch_(step_scratch_bytes(model, rows), io::Memory::Pages::huge),
      route_ids_(rows * model.experts.top_k),
      route_weights_(route_ids_.size()) {}

void ForwardPass::run(const Request& request) {
  const std::size_t rows = request.positions.size();
  const std::size_t routes = rows * model_.experts.top_k;
  const Step step{request.positions, compute_, pipeline_, std::span(route_ids_).first(routes),
                  std::span(route_weights_).first(routes)};
  compute_.begin(request.arithmetic, request.cancelled);
  pipeline_.begin_step(rows, request.arithmetic);

  Scratch scratch(scratch_.as<float>().data(), rows);
  const auto [sum, finished, x, y] = scratch.take(stream_buffers(model_));
  for (std::size_t row = 0; row < rows; ++row) {
    request.embed(row, sum[row]);
    compute_.floats().scale(model_.embedding_scale, sum[row], sum[row]);
  }

  for (std::size_t index = 0; index < model_.sublayers.size(); ++index) {
    const Sublayer& sublayer = model_.sublayers[index];
    if (request.before_layer && index % 2 == 0) request.before_layer(index / 2);
    const pipeline::TraceSpan span(tracer_, sublayer.kind);
    sublayer.inlet.read(compute_, {sum, finished}, x);
    sublayer.block->forward(step, scratch, x, y);
    compute_.for_each_row(
        rows, [&](std::size_t row) { compute_.floats().add_scaled(model_.residual_scale, y[row], sum[row]); });
  }
  model_.outlet->read(compute_, {sum, finished}, x);
  normalised_ = x;
}

void ForwardPass::logits(std::size_t first_row, Rows out, pipeline::CancelCheck cancelled) {
  const pipeline::TraceSpan span(tracer_, "head");
  compute_.begin(kernels::Arithmetic::matvec, cancelled);
  compute_.multiply(normalised_.rows(first_row, out.count), {{*model_.head, out}});
  for (std::size_t row = 0; row < out.count; ++row) {
    if (model_.logit_scale != 1) compute_.floats().scale(model_.logit_scale, out[row], out[row]);
    if (!std::isfinite(compute_.floats().dot(out[row], out[row]))) {
      fail(ErrorCode::bad_file,
           "the model computed values that are not finite, so its weights are damaged; check it with verify");
    }
  }
}

}  // namespace waste::model
