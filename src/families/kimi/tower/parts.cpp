#include "families/kimi/tower/parts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

namespace waste::families::k3 {
namespace {

using model::Compute;
using model::ConstRows;
using model::Rows;

constexpr std::size_t tile_patches = tile_side * tile_side;

void for_each_chunk(std::size_t rows, pipeline::FunctionRef<void(std::size_t first, std::size_t count)> body) {
  const std::size_t even_rows = divide_up(rows, divide_up(rows, Pass::chunk_rows));
  for (std::size_t first = 0; first < rows; first += even_rows) body(first, std::min(even_rows, rows - first));
}

void normalise_rows(Compute& compute, ConstRows x, const model::Vector& weight, float epsilon, Rows y) {
  compute.for_each_row(x.count, [&](std::size_t row) { compute.floats().rms_norm(x[row], weight, epsilon, y[row]); });
}

/// x += matrix · input, by way of `product`.
void add_product(Compute& compute, const model::Matrix& matrix, ConstRows input, Rows product, Rows x) {
  compute.multiply(input, {{matrix, product}});
  compute.for_each_row(x.count, [&](std::size_t row) { compute.floats().add_scaled(1, product[row], x[row]); });
}

struct Neighbour {
  std::size_t index;
  float weight;
};

/// The two of `from` points that point i of `to` lies between, with the centres of their cells aligned.
std::array<Neighbour, 2> bilinear_neighbours(std::size_t i, std::size_t from, std::size_t to) {
  const double at =
      std::max(0.0, (static_cast<double>(i) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5);
  const auto low = static_cast<std::size_t>(at);
  const auto share = static_cast<float>(at - std::floor(at));
  return {{{low, 1 - share}, {std::min(low + 1, from - 1), share}}};
}

struct Turn {
  float cos, sin;

  void apply(float* pair) const {
    const float a = pair[0];
    pair[0] = a * cos - pair[1] * sin;
    pair[1] = a * sin + pair[1] * cos;
  }
};

/// [position][frequency]
std::vector<Turn> rotary_turns(std::size_t positions, std::size_t frequencies) {
  std::vector<Turn> turns;
  turns.reserve(positions * frequencies);
  for (std::size_t position = 0; position < positions; ++position) {
    for (std::size_t i = 0; i < frequencies; ++i) {
      const double angle =
          static_cast<double>(position) * std::pow(1e4, -static_cast<double>(i) / static_cast<double>(frequencies));
      turns.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
    }
  }
  return turns;
}

void gelu_exact(std::span<float> values) {
  for (float& x : values) x = 0.5F * x * (1 + std::erf(x / std::numbers::sqrt2_v<float>));
}

}  // namespace

PatchEmbedding::PatchEmbedding(model::Weights& weights, const Settings& settings)
    : settings_(settings),
      kernel_(weights.vector({std::string(patch_kernel_name), {settings.width, patch_values}})),
      positions_(weights.vector(
          {"vision_tower.patch_embed.pos_emb.weight", {settings.position_grid.patches(), settings.width}})) {}

void PatchEmbedding::forward(const Pass& pass) const {
  const model::Matrix kernel{.stored = {kernel_format, settings_.width, std::as_bytes(kernel_.values).data()}};
  const ConstRows patches{pass.patches.values.data(), pass.x.count, patch_values, patch_values};
  for_each_chunk(patches.count, [&](std::size_t first, std::size_t count) {
    pass.compute.multiply(patches.rows(first, count), {{kernel, pass.x.rows(first, count)}});
  });
  pass.compute.for_each_row(patches.count, [&](std::size_t patch) { add_position(pass, patch); });
}

void PatchEmbedding::add_position(const Pass& pass, std::size_t patch) const {
  const Grid learnt = settings_.position_grid;
  const Grid image = pass.patches.grid;
  const ConstRows positions{positions_.values.data(), learnt.patches(), settings_.width, settings_.width};
  for (const Neighbour row : bilinear_neighbours(patch / image.columns, learnt.rows, image.rows)) {
    for (const Neighbour column : bilinear_neighbours(patch % image.columns, learnt.columns, image.columns)) {
      pass.compute.floats().add_scaled(row.weight * column.weight, positions[row.index * learnt.columns + column.index],
                                       pass.x[patch]);
    }
  }
}

EncoderBlock::EncoderBlock(model::Weights& weights, const Settings& settings, const std::string& prefix)
    : settings_(settings),
      attention_norm_(weights.norm(prefix + "norm0.weight", settings.width)),
      qkv_(weights.matrix(prefix + "wqkv.weight", 3 * settings.attention_width(), settings.width)),
      output_(weights.matrix(prefix + "wo.weight", settings.width, settings.attention_width())),
      mlp_norm_(weights.norm(prefix + "norm1.weight", settings.width)),
      up_(weights.matrix(prefix + "mlp.fc0.weight", settings.intermediate, settings.width)),
      down_(weights.matrix(prefix + "mlp.fc1.weight", settings.width, settings.intermediate)),
      buffers_{{settings.width, settings.attention_width(), settings.intermediate}} {}

void EncoderBlock::forward(const Pass& pass) const {
  Compute& compute = pass.compute;
  const auto buffers = model::Scratch(pass.scratch).take(buffers_);
  for_each_chunk(pass.x.count, [&](std::size_t first, std::size_t count) {
    const Rows normed = buffers[0].rows(0, count);
    normalise_rows(compute, pass.x.rows(first, count), attention_norm_, settings_.tower_epsilon, normed);
    compute.multiply(normed, {{qkv_, pass.qkv.rows(first, count)}});
  });
  rotate(pass);
  for_each_chunk(pass.x.count, [&](std::size_t first, std::size_t count) {
    const Rows x = pass.x.rows(first, count);
    const Rows narrow = buffers[0].rows(0, count);
    const Rows attended = buffers[1].rows(0, count);
    const Rows hidden = buffers[2].rows(0, count);
    attend(pass, first, attended);
    add_product(compute, output_, attended, narrow, x);

    normalise_rows(compute, x, mlp_norm_, settings_.tower_epsilon, narrow);
    compute.multiply(narrow, {{up_, hidden}});
    compute.for_each_row(count, [&](std::size_t row) { compute.floats().gelu_tanh(hidden[row]); });
    add_product(compute, down_, hidden, narrow, x);
  });
}

/// Each four values of a query or key share a frequency: the first pair turns by the column, the second by the row.
void EncoderBlock::rotate(const Pass& pass) const {
  const Grid grid = pass.patches.grid;
  const std::size_t frequencies = settings_.head_width / 4;
  const std::vector<Turn> turns = rotary_turns(std::max(grid.rows, grid.columns), frequencies);
  pass.compute.for_each_row(grid.patches(), [&](std::size_t patch) {
    const Turn* by_column = &turns[patch % grid.columns * frequencies];
    const Turn* by_row = &turns[patch / grid.columns * frequencies];
    float* values = pass.qkv[patch].data();
    for (std::size_t head = 0; head < 2 * settings_.heads; ++head) {
      for (std::size_t i = 0; i < frequencies; ++i, values += 4) {
        by_column[i].apply(values);
        by_row[i].apply(values + 2);
      }
    }
  });
}

void EncoderBlock::attend(const Pass& pass, std::size_t first_patch, Rows out) const {
  const std::size_t width = settings_.head_width;
  const std::size_t tiles = divide_up(out.count, Compute::tile_rows);
  std::array<std::uint32_t, Compute::tile_rows> visible{};
  visible.fill(static_cast<std::uint32_t>(pass.qkv.count));

  pass.compute.parallel_for(settings_.heads * tiles, [&](std::size_t task, std::size_t worker) {
    const std::size_t head = task / tiles;
    const std::size_t row = task % tiles * Compute::tile_rows;
    const std::size_t count = std::min(Compute::tile_rows, out.count - row);
    const auto third = [&](std::size_t i) { return pass.qkv.columns((i * settings_.heads + head) * width, width); };
    const kernels::KeysAndValues all{std::as_bytes(third(1)[0]).data(), std::as_bytes(third(2)[0]).data(),
                                     pass.qkv.stride * sizeof(float), pass.qkv.count};
    pass.compute.floats().attend(third(0).rows(first_patch + row, count), {std::span(visible).first(count)}, {&all, 1},
                                 1 / std::sqrt(static_cast<float>(width)),
                                 out.rows(row, count).columns(head * width, width),
                                 pass.compute.kernel_scratch(worker));
  });
}

Projector::Projector(model::Weights& weights, const Settings& settings)
    : settings_(settings),
      buffers_{{tile_patches * settings.width, tile_patches * settings.width}},
      final_norm_(weights.norm("vision_tower.encoder.final_layernorm.weight", settings.width)),
      first_(
          weights.matrix("mm_projector.proj.0.weight", tile_patches * settings.width, tile_patches * settings.width)),
      second_(weights.matrix("mm_projector.proj.2.weight", settings.text_width, tile_patches * settings.width)),
      post_norm_(weights.norm("mm_projector.post_norm.weight", settings.text_width)) {}

void Projector::forward(const Pass& pass) const {
  Compute& compute = pass.compute;
  const auto buffers = model::Scratch(pass.scratch).take(buffers_);
  for_each_chunk(pass.out.count, [&](std::size_t first, std::size_t count) {
    const Rows merged = buffers[0].rows(0, count);
    const Rows hidden = buffers[1].rows(0, count);
    const Rows out = pass.out.rows(first, count);
    compute.for_each_row(count, [&](std::size_t row) { gather_tile(pass, first + row, merged[row]); });
    compute.multiply(merged, {{first_, hidden}});
    compute.for_each_row(count, [&](std::size_t row) { gelu_exact(hidden[row]); });
    compute.multiply(hidden, {{second_, out}});
    normalise_rows(compute, out, post_norm_, settings_.projector_epsilon, out);
  });
}

void Projector::gather_tile(const Pass& pass, std::size_t tile, std::span<float> merged) const {
  const std::size_t columns = pass.patches.grid.columns;
  const std::size_t across = columns / tile_side;
  const std::size_t top_left = (tile / across * columns + tile % across) * tile_side;
  for (std::size_t i = 0; i < tile_patches; ++i) {
    pass.compute.floats().rms_norm(pass.x[top_left + i / tile_side * columns + i % tile_side], final_norm_,
                                   settings_.tower_epsilon, merged.subspan(i * settings_.width, settings_.width));
  }
}

}  // namespace waste::families::k3
