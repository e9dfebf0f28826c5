#include "model/forward_pass.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/parts/router.hpp"
#include "support/fail.hpp"

namespace waste::model {
namespace {

/// A block's input and output.
Buffers<2> block_ends(const Network& network) { return {{network.spec().hidden, network.spec().hidden}}; }

/// Each row of the residual stream is followed by its Position::choice.
Buffers<1> stream_buffer(const Network& network) {
  return {{network.inventory().scratch.stream_width + network.inventory().scratch.choice_words}};
}

/// The residual scheme's, which it may use while a block has its own.
std::size_t residual_scratch_floats(const Network& network, std::size_t rows) {
  return std::min(rows, ForwardPass::most_dense_rows) * network.residual().scratch_floats_per_row();
}

std::size_t step_scratch_bytes(const Network& network, std::size_t rows) {
  std::size_t floats = std::min(rows, ForwardPass::most_dense_rows) * network.inventory().scratch.block_floats;
  for (std::size_t bank = 0; bank < network.inventory().banks.size(); ++bank) {
    floats = std::max(floats, rows * network.mixture(bank).block->scratch_floats_per_row());
  }
  return (residual_scratch_floats(network, rows) + rows * block_ends(network).floats_per_row() + floats) *
         sizeof(float);
}

ComputeShape compute_shape(const Network& network, kernels::Isa isa, std::size_t rows) {
  return {network.weights(), isa, rows, network.inventory().scratch.tile_floats};
}

/// Calls visit(scratch, first row, rows) for as many rows at a time as the residual scheme has scratch for.
template <class Visit>
void for_each_band(const io::Memory& scratch, std::size_t rows, const Visit& visit) {
  for (std::size_t first = 0; first < rows; first += ForwardPass::most_dense_rows) {
    const std::size_t count = std::min(ForwardPass::most_dense_rows, rows - first);
    visit(Scratch(scratch.as<float>().data(), count), first, count);
  }
}

}  // namespace

std::uint64_t ForwardPass::bytes(const Network& network, kernels::Isa isa, std::size_t rows, std::size_t workers) {
  constexpr std::uint64_t partly_used_huge_pages = 2 * (2 * mib);
  return step_scratch_bytes(network, rows) + compute_shape(network, isa, rows).bytes(workers) +
         RouteGuesser::bytes(network) + partly_used_huge_pages;
}

std::size_t ForwardPass::stream_bytes(const Network& network, std::size_t rows) {
  return rows * stream_buffer(network).floats_per_row() * sizeof(float);
}

ForwardPass::ForwardPass(const Network& network, std::size_t rows, const pipeline::Context& context,
                         pipeline::Pipeline& pipeline, pipeline::TrunkStream* stream)
    : network_(network),
      pipeline_(pipeline),
      tracer_(context.tracer),
      compute_(compute_shape(network, context.isa, rows), context.isa, context.executor, stream),
      guesser_(network),
      scratch_(step_scratch_bytes(network, rows), io::Memory::Pages::huge),
      positions_(rows),
      route_ids_(rows * network.inventory().experts().top_k),
      route_weights_(route_ids_.size()) {
  std::size_t bank = 0;
  for (const std::vector<Sublayer>& layer : network.layers()) {
    for (const Sublayer& sublayer : layer) {
      sublayers_.push_back(&sublayer);
      next_banks_.push_back(bank);
      if (sublayer.block->router() != nullptr) ++bank;
    }
  }
}

Rows ForwardPass::stream_in(const io::Memory& memory, std::size_t rows) const {
  const Rows whole = Scratch(memory.as<float>().data(), rows).take(stream_buffer(network_))[0];
  return whole.columns(0, network_.inventory().scratch.stream_width);
}

void ForwardPass::begin(std::size_t rows, kernels::Arithmetic arithmetic, std::size_t sublayer) {
  arithmetic_ = arithmetic;
  pipeline_.begin_step(rows, arithmetic, next_banks_[sublayer]);
}

void ForwardPass::run(std::size_t sublayer, std::span<Segment> segments, pipeline::CancelCheck cancelled) {
  const auto live = std::ranges::count_if(segments, [](const Segment& segment) { return !segment.error; });
  if (live == 0) return;
  compute_.begin(arithmetic_, cancelled);
  try {
    return run_together(*sublayers_[sublayer], segments);
  } catch (const pipeline::Cancelled&) {
    throw;
  } catch (...) {
    if (live == 1 || !has_experts(sublayer)) {
      for (Segment& segment : segments) segment.error = segment.error ? segment.error : std::current_exception();
      return;
    }
  }
  // A record that cannot be read concerns only those who chose it. Experts have no state, so each can try again alone.
  for (Segment& segment : segments) {
    begin(segment.stream.count, arithmetic_, sublayer);
    run(sublayer, {&segment, 1}, cancelled);
  }
}

Streams ForwardPass::gather(std::span<const Segment> segments) {
  std::size_t rows = 0;
  for (const Segment& segment : segments) {
    for (std::size_t row = 0; !segment.error && row < segment.stream.count; ++row) {
      Position& position = positions_[rows++] = segment.positions[row];
      position.stream = segment.stream[row].data();
      position.choice = reinterpret_cast<std::uint32_t*>(position.stream + segment.stream.width);
    }
  }
  return {std::span(positions_).first(rows), network_.residual().width()};
}

Scratch ForwardPass::block_scratch(std::size_t rows) const {
  return {scratch_.as<float>().data() + residual_scratch_floats(network_, rows), rows};
}

void ForwardPass::run_together(const Sublayer& sublayer, std::span<const Segment> segments) {
  const pipeline::TraceSpan span(tracer_, sublayer.block->kind());
  const Streams streams = gather(segments);
  const std::size_t rows = streams.positions.size();
  for (std::size_t row = 0; sublayer.index == 0 && row < rows; ++row) {
    const std::span<float> embedding = streams[row].first(network_.spec().hidden);
    compute_.floats().scale(network_.spec().embedding.scale, embedding, embedding);
  }
  Scratch scratch = block_scratch(rows);
  const auto [x, y] = scratch.take(block_ends(network_));

  if (sublayer.index == 0) fetch_by_token(rows);

  const Residual& residual = network_.residual();
  const auto predict = [&](const pipeline::Guesses& guesses, Rows guess, Rows scores) {
    const Sublayer& later = network_.mixture(guesses.bank);
    if (later.block->router()->is_by_token()) return foretell(guesses, rows);
    for_each_band(scratch_, rows, [&](Scratch own, std::size_t first, std::size_t count) {
      residual.peek(compute_, own, sublayer, x.rows(first, count), later, streams.rows(first, count),
                    guess.rows(first, count));
    });
    guesser_.guess(compute_, sublayer, guess, scores, guesses);
  };
  const auto routed = [&](std::size_t bank, ConstRows logits) { guesser_.learn(compute_, bank, logits); };
  const auto experts = [&](const pipeline::Layer& layer) { pipeline_.forward(layer); };
  const std::size_t routes = rows * network_.inventory().experts().top_k;
  const Step step{std::span(positions_).first(rows),       compute_, experts, std::span(route_ids_).first(routes),
                  std::span(route_weights_).first(routes), predict,  routed,  streams};

  for_each_band(scratch_, rows, [&](Scratch own, std::size_t first, std::size_t count) {
    residual.read(compute_, own, sublayer, streams.rows(first, count), x.rows(first, count));
  });
  if (const std::size_t bank = next_banks_[sublayer.index];
      !has_experts(sublayer.index) && bank < network_.inventory().banks.size()) {
    const Buffers<1> scores{{network_.mixture(bank).block->router()->score_width()}};
    pipeline_.anticipate(
        bank, rows, [&](const pipeline::Guesses& guesses) { predict(guesses, y, Scratch(scratch).take(scores)[0]); });
  }
  sublayer.block->forward(step, scratch, x, y);
  residual.write(compute_, sublayer, y, streams);
}

void ForwardPass::foretell(const pipeline::Guesses& guesses, std::size_t rows) const {
  network_.mixture(guesses.bank).block->router()->look_up(std::span(positions_).first(rows), guesses.ids);
  std::ranges::fill(guesses.margins, std::numeric_limits<float>::infinity());
}

// Last to first, since the latest hints are read first. The first bank is anticipated as any other is.
void ForwardPass::fetch_by_token(std::size_t rows) {
  for (std::size_t bank = network_.inventory().banks.size(); bank-- > 1;) {
    if (!network_.mixture(bank).block->router()->is_by_token()) continue;
    pipeline_.anticipate(bank, rows, [&](const pipeline::Guesses& guesses) { foretell(guesses, rows); });
  }
}

void ForwardPass::logits(std::span<const Segment> segments, Rows out, pipeline::CancelCheck cancelled) {
  const pipeline::TraceSpan span(tracer_, "head");
  compute_.begin(kernels::Arithmetic::matvec, cancelled);
  const Streams streams = gather(segments);
  const std::size_t rows = streams.positions.size();
  if (rows == 0) return;
  const Rows x = block_scratch(rows).take(block_ends(network_))[0];
  for_each_band(scratch_, rows, [&](Scratch own, std::size_t first, std::size_t count) {
    network_.residual().finish(compute_, own, network_.final_norm(), streams.rows(first, count), x.rows(first, count));
  });
  compute_.multiply(x, {{network_.head(), out.rows(0, rows)}});
  const float scale = network_.spec().head.scale;
  const float cap = network_.spec().head.cap;
  for (std::size_t row = 0; row < rows; ++row) {
    if (scale != 1) compute_.floats().scale(scale, out[row], out[row]);
    if (!std::isfinite(compute_.floats().dot(out[row], out[row]))) {
      out[row][0] = std::numeric_limits<float>::quiet_NaN();
    } else if (cap != 0) {
      compute_.floats().soft_cap(cap, out[row]);
    }
  }
}

bool ForwardPass::are_sound(std::span<const float> logits) { return !std::isnan(logits[0]); }

std::exception_ptr ForwardPass::unsound_error() {
  return std::make_exception_ptr(
      Error(ErrorCode::bad_file,
            "the model computed values that are not finite, so its weights are damaged; check it with verify"));
}

void ForwardPass::release_scratch() {
  scratch_.release(0, scratch_.size());
  compute_.release_scratch();
  pipeline_.release_scratch();
}

}  // namespace waste::model
