#include "families/deepseek/compressed_attention.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "model/parts/attention_pass.hpp"
#include "model/scope.hpp"

namespace waste::families {
namespace {

using namespace model;

class CompressedAttentionBlock final : public Block {
 public:
  CompressedAttentionBlock(const CompressedAttention& spec, const Scope& scope)
      : shape_{.caches = scope.state().add_caches(1, spec.width, spec.window),
               .heads = spec.heads,
               .query_width = spec.width,
               .output_width = spec.width,
               .key_width = spec.width,
               .value_width = spec.width},
        rotary_(spec.rotary),
        first_rotated_(spec.width - spec.rotary.width),
        query_down_(scope.matrix("wq_a", spec.query_rank, scope.hidden())),
        entry_(scope.matrix("wkv", spec.width, scope.hidden())),
        query_up_(scope.matrix("wq_b", spec.heads * spec.width, spec.query_rank)),
        query_norm_(scope.norm("q_norm", spec.query_rank, spec.norm)),
        entry_norm_(scope.norm("kv_norm", spec.width, spec.norm)),
        head_norm_{nullptr, spec.norm},
        sinks_(scope.vector({.name = "attn_sink", .shape = {spec.heads}})),
        buffers_{{spec.query_rank, spec.width, spec.width, query_up_.rows(), spec.output_groups * spec.output_rank}} {
    if (spec.compressor) compressor_.emplace(*spec.compressor, scope);
    if (spec.indexer) indexer_.emplace(*spec.indexer, scope);
    for (std::size_t group = 0; group < spec.output_groups; ++group) {
      const std::string name = "wo_a." + std::to_string(group);
      groups_.push_back(&scope.matrix(name, spec.output_rank, query_up_.rows() / spec.output_groups));
    }
    out_ = &scope.output("wo_b", spec.output_groups * spec.output_rank);
  }

  const char* kind() const override { return "attention"; }
  std::size_t scratch_floats_per_row() const override {
    return buffers_.floats_per_row() + std::max(compressor_ ? compressor_->scratch_floats_per_row() : 0,
                                                indexer_ ? indexer_->scratch_floats_per_row() : 0);
  }
  std::size_t tile_floats_per_row() const override {
    return std::max({AttentionPass::tile_buffers(shape_).floats_per_row(),
                     compressor_ ? compressor_->tile_floats_per_row() : 0,
                     indexer_ ? indexer_->tile_floats_per_row() : 0});
  }
  Reading reading(std::size_t position) const override {
    return shape_.reading(attended({}).entries_seen(position)) + (indexer_ ? indexer_->reading(position) : Reading{});
  }
  void settle(const kernels::FloatKernels&, State& state) const override {
    if (compressor_) compressor_->settle(state);
    if (indexer_) indexer_->settle(state);
  }

  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override {
    const auto [low_query, entry, fresh, heads, low_output] = scratch.take(buffers_);
    Compute& compute = step.compute;
    const kernels::FloatKernels& floats = compute.floats();
    const std::size_t width = shape_.key_width;
    compute.multiply(x, {{query_down_, low_query}, {entry_, entry}});
    compute.for_each_row(step.rows(), [&](std::size_t row) { query_norm_(floats, low_query[row], low_query[row]); });
    compute.multiply(low_query, {{query_up_, heads}});
    compute.for_each_row(step.rows(), [&](std::size_t row) {
      entry_norm_(floats, entry[row], entry[row]);
      for (std::size_t first = 0; first < heads.width; first += width) {
        head_norm_(floats, heads[row].subspan(first, width), heads[row].subspan(first, width));
      }
      rotary_.rotate(step.positions[row].index, {rotated_of(heads[row]), rotated_of(entry[row])});
      step.positions[row].state->encode(std::as_writable_bytes(fresh[row]).data(), 0, entry[row]);
    });
    if (compressor_) compressor_->store(step, scratch, x);
    if (indexer_) indexer_->choose(step, scratch, x, low_query);

    const Attended seen = attended(fresh);
    const Projection::Heads in_place{.queries = heads, .outputs = heads};
    AttentionPass(compute, step.positions, shape_, in_place, seen, 1 / std::sqrt(static_cast<float>(width))).run();
    advance_rings(step, seen);

    compute.for_each_row(step.rows(), [&](std::size_t row) {
      rotary_.rotate_back(step.positions[row].index, {rotated_of(heads[row])});
    });
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const Matrix& matrix = *groups_[group];
      compute.multiply(heads.columns(group * matrix.cols(), matrix.cols()),
                       {{matrix, low_output.columns(group * matrix.rows(), matrix.rows())}});
    }
    compute.multiply(low_output, {{*out_, y}});
  }

 private:
  BoundRotary::Runs rotated_of(std::span<float> heads) const {
    return {heads.subspan(first_rotated_), shape_.key_width};
  }

  Attended attended(ConstRows fresh) const {
    Attended seen{.caches = shape_.caches, .fresh = fresh, .sinks = sinks_.values};
    if (compressor_) seen.pooled = compressor_->cache();
    if (indexer_) seen.choice = &indexer_->choice();
    return seen;
  }

  Projection::Shape shape_;
  BoundRotary rotary_;
  std::size_t first_rotated_;
  const Matrix &query_down_, &entry_, &query_up_;
  BoundNorm query_norm_, entry_norm_, head_norm_;
  const Vector& sinks_;
  std::optional<BoundPooledKeys> compressor_;
  std::optional<BoundIndexer> indexer_;
  std::vector<const Matrix*> groups_;
  const Matrix* out_ = nullptr;
  Buffers<5> buffers_;
};

}  // namespace

std::unique_ptr<Block> CompressedAttention::declare(const Scope& layer) const {
  return std::make_unique<CompressedAttentionBlock>(*this, layer.in("attn"));
}

}  // namespace waste::families
