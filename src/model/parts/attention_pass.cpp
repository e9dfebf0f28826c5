#include "model/parts/attention_pass.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace waste::model {
namespace {

using kernels::SoftmaxPart;

constexpr std::size_t span_positions = kernels::FloatKernels::attention_span;
/// With fewer, a slow core or an uneven count leaves the others waiting.
constexpr std::size_t attention_tasks_per_worker = 8;
/// Fewer heads than this to a pass over the cache leave the kernel waiting for RAM.
constexpr std::size_t least_heads_per_span = 8;

/// Adds each of `parts` to its row of `sums`. All are SoftmaxParts.
void join_parts(const kernels::FloatKernels& floats, ConstRows parts, Rows sums) {
  const std::size_t width = sums.width - SoftmaxPart::floats;
  for (std::size_t row = 0; row < sums.count; ++row) {
    const SoftmaxPart part = SoftmaxPart::of(parts[row]);
    if (part.total == 0) continue;
    const SoftmaxPart before = SoftmaxPart::of(sums[row]);
    const float largest = std::max(before.largest, part.largest);
    const float kept = std::exp(before.largest - largest);
    const float added = std::exp(part.largest - largest);
    const std::span<float> values = sums[row].first(width);
    floats.scale(kept, values, values);
    floats.add_scaled(added, parts[row].first(width), values);
    SoftmaxPart{largest, kept * before.total + added * part.total}.store(sums[row]);
  }
}

void copy_columns(ConstRows from, Rows to) {
  for (std::size_t row = 0; row < from.count; ++row) std::ranges::copy(from[row], to[row].begin());
}

}  // namespace

Buffers<3> AttentionPass::tile_buffers(const Projection::Shape& shape) {
  return {{shape.key_width, shape.value_width + SoftmaxPart::floats, shape.value_width + SoftmaxPart::floats}};
}

AttentionPass::AttentionPass(Compute& compute, std::span<const Position> positions, const Projection& projection,
                             const Projection::Heads& heads, const Attended& attended, float scale)
    : AttentionPass(compute, positions, projection.shape(), heads, attended, scale) {
  projection_ = &projection;
}

AttentionPass::AttentionPass(Compute& compute, std::span<const Position> positions, const Projection::Shape& shape,
                             const Projection::Heads& heads, const Attended& attended, float scale)
    : positions_(positions), compute_(compute), shape_(shape), heads_(heads), attended_(attended), scale_(scale) {}

void AttentionPass::run() const {
  AttentionTiling tiling(positions_, shape_.caches.count, shape_.heads / shape_.caches.count,
                         attended_.is_by_position() ? 1 : Compute::tile_rows);
  const std::size_t workers = compute_.workers();
  const std::size_t wanted = workers * attention_tasks_per_worker;
  if (compute_.arithmetic() == kernels::Arithmetic::matvec && workers > 1 && tiling.size() < wanted) {
    std::size_t most_spans = 0;
    for (std::size_t index = 0; index < tiling.size(); ++index) {
      const Spans spans = spans_of(tiling.tile(index, 0));
      most_spans = std::max(most_spans, spans.end - spans.first);
    }
    if (most_spans > 1) {
      tiling.divide_heads(divide_up(wanted, most_spans), least_heads_per_span);
      if (share_spans(tiling, most_spans)) return;
    }
  }
  tiling.divide_heads(workers, 1);
  compute_.parallel_for(tiling.size(),
                        [&](std::size_t index, std::size_t worker) { attend_whole(tiling.tile(index, worker)); });
}

AttentionPass::Spans AttentionPass::spans_of(const AttentionTile& tile) const {
  const std::size_t position = positions_[tile.first_row].index;
  if (attended_.is_by_position()) return {0, divide_up(attended_.entries_seen(position), span_positions)};
  const std::size_t window = shape_.caches.first.window;
  const std::size_t oldest = window == 0 ? 0 : position - std::min(position, window - 1);
  return {oldest / span_positions, (position + tile.tokens - 1) / span_positions + 1};
}

void AttentionPass::attend_whole(const AttentionTile& tile) const {
  auto buffers = compute_.tile_scratch(tile.worker).take(tile_buffers(shape_));
  for (Rows& buffer : buffers) buffer.count = tile.queries();
  const auto [queries, sums, parts] = buffers;
  const kernels::FloatKernels& floats = compute_.floats();
  std::byte* scratch = compute_.kernel_scratch(tile.worker);
  const TileView view(positions_, tile, attended_);

  for (std::size_t i = 0; i < tile.heads; ++i) prepare_queries(tile, i, tile.in_tile(queries, i));
  if (compute_.arithmetic() == kernels::Arithmetic::matmul) {
    floats.attend(queries, view.visible(), view.runs(), scale_, sums.columns(0, shape_.value_width), scratch);
    for (std::size_t i = 0; i < tile.heads; ++i) write_outputs(tile, i, tile.in_tile(sums, i));
    return;
  }
  for (std::size_t i = 0; i < tile.heads; ++i) start_sums(tile, i, tile.in_tile(sums, i));
  const Spans spans = spans_of(tile);
  for (std::size_t span = spans.first; span < spans.end; ++span) {
    floats.attend_span(queries, view.visible(), view.runs(), scale_, span, parts, scratch);
    join_parts(floats, parts, sums);
  }
  for (std::size_t i = 0; i < tile.heads; ++i) finish_sums(tile, i, tile.in_tile(sums, i));
}

// The spans come in waves of as many as the memory has room for.
bool AttentionPass::share_spans(const AttentionTiling& tiling, std::size_t most_spans) const {
  const std::size_t rows = tiling.size() * tiling.most_queries();
  const Buffers<2> lasting{{shape_.key_width, shape_.value_width + SoftmaxPart::floats}};
  const Buffers<1> of_span{{lasting.widths[1]}};
  const std::span<float> memory = compute_.shared_scratch();
  const std::size_t lasting_floats = rows * lasting.floats_per_row();
  const std::size_t span_floats = rows * of_span.floats_per_row();
  if (memory.size() < lasting_floats + 2 * span_floats) return false;
  const std::size_t waves = divide_up(most_spans, (memory.size() - lasting_floats) / span_floats);
  const std::size_t wave_spans = divide_up(most_spans, waves);

  const std::array<Rows, 2> buffers = Scratch(memory.data(), rows).take(lasting);
  const Rows all_parts = Scratch(memory.data() + lasting_floats, wave_spans * rows).take(of_span)[0];
  const auto queries_of = [&](std::size_t index) {
    return buffers[0].rows(index * tiling.most_queries(), tiling.most_queries());
  };
  const auto sums_of = [&](std::size_t index) {
    return buffers[1].rows(index * tiling.most_queries(), tiling.most_queries());
  };
  const auto parts_of = [&](std::size_t index, std::size_t place) {
    return all_parts.rows(place * rows + index * tiling.most_queries(), tiling.most_queries());
  };
  const auto for_each_head = [&](const auto& body) {
    compute_.parallel_for(tiling.size() * tiling.most_heads(), [&](std::size_t task, std::size_t worker) {
      const std::size_t index = task / tiling.most_heads();
      const AttentionTile tile = tiling.tile(index, worker);
      if (const std::size_t i = task % tiling.most_heads(); i < tile.heads) body(index, tile, i);
    });
  };

  for_each_head([&](std::size_t index, const AttentionTile& tile, std::size_t i) {
    prepare_queries(tile, i, tile.in_tile(queries_of(index), i));
    start_sums(tile, i, tile.in_tile(sums_of(index), i));
  });
  for (std::size_t done = 0; done < most_spans; done += wave_spans) {
    compute_.parallel_for(tiling.size() * wave_spans, [&](std::size_t task, std::size_t worker) {
      const std::size_t index = task / wave_spans;
      const std::size_t place = task % wave_spans;
      const AttentionTile tile = tiling.tile(index, worker);
      const Spans spans = spans_of(tile);
      if (spans.first + done + place >= spans.end) return;
      const TileView view(positions_, tile, attended_);
      compute_.floats().attend_span(queries_of(index).rows(0, tile.queries()), view.visible(), view.runs(), scale_,
                                    spans.first + done + place, parts_of(index, place).rows(0, tile.queries()),
                                    compute_.kernel_scratch(worker));
    });
    for_each_head([&](std::size_t index, const AttentionTile& tile, std::size_t i) {
      const Spans spans = spans_of(tile);
      const Rows sums = tile.in_tile(sums_of(index), i);
      for (std::size_t place = 0; place < wave_spans && spans.first + done + place < spans.end; ++place) {
        join_parts(compute_.floats(), tile.in_tile(parts_of(index, place), i), sums);
      }
      if (done + wave_spans >= most_spans) finish_sums(tile, i, sums);
    });
  }
  return true;
}

void AttentionPass::prepare_queries(const AttentionTile& tile, std::size_t i, Rows queries) const {
  const Rows own = tile.in_step(heads_.queries, i, shape_.query_width);
  if (projection_ == nullptr) return copy_columns(own.columns(0, queries.width), queries);
  projection_->to_keys(compute_, tile.worker, tile.first_head + i, own, queries);
}

void AttentionPass::start_sums(const AttentionTile& tile, std::size_t i, Rows sums) const {
  const SoftmaxPart start = attended_.sinks.empty() ? SoftmaxPart{std::numeric_limits<float>::lowest(), 0}
                                                    : SoftmaxPart{attended_.sinks[tile.first_head + i], 1};
  for (std::size_t row = 0; row < sums.count; ++row) {
    std::ranges::fill(sums[row], 0.0F);
    start.store(sums[row]);
  }
}

void AttentionPass::finish_sums(const AttentionTile& tile, std::size_t i, Rows sums) const {
  for (std::size_t row = 0; row < sums.count; ++row) {
    const std::span<float> values = sums[row].first(shape_.value_width);
    compute_.floats().scale(1 / SoftmaxPart::of(sums[row]).total, values, values);
  }
  write_outputs(tile, i, sums);
}

void AttentionPass::write_outputs(const AttentionTile& tile, std::size_t i, ConstRows sums) const {
  const Rows own = tile.in_step(heads_.outputs, i, shape_.output_width);
  if (projection_ == nullptr) return copy_columns(sums.columns(0, shape_.value_width), own);
  projection_->from_values(compute_, tile.worker, tile.first_head + i, sums.columns(0, shape_.value_width), own);
}

}  // namespace waste::model
