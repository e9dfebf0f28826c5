#pragma once
// The mathematics of the tower and the projector. Each part declares its weights, which are loaded before forward().

#include <cstddef>
#include <string>
#include <string_view>

#include "families/kimi/tower/settings.hpp"
#include "model/compute.hpp"
#include "model/scratch.hpp"
#include "model/weights.hpp"

namespace waste::families::k3 {

inline constexpr std::string_view patch_kernel_name = "vision_tower.patch_embed.proj.weight";

/// One image on its way through the parts.
struct Pass {
  /// Products take this many patches at a time, so that only `x` and `qkv` grow with the image.
  static constexpr std::size_t chunk_rows = 512;

  model::Compute& compute;
  const Patches& patches;
  model::Rows x;           ///< a row for each patch
  model::Rows qkv;         ///< likewise
  model::Scratch scratch;  ///< of chunk_rows rows
  model::Rows out;         ///< a row for each tile
};

/// x = kernel · patch + the position grid, resampled to the image's.
class PatchEmbedding {
 public:
  /// The kernel is dequantised whole, because containers store it as rows of 588 or of 14.
  static constexpr kernels::RowFormat kernel_format{kernels::TrunkFormat::f32, patch_values};

  PatchEmbedding(model::Weights& weights, const Settings& settings);
  std::size_t scratch_floats_per_row() const { return 0; }
  void forward(const Pass& pass) const;

 private:
  void add_position(const Pass& pass, std::size_t patch) const;

  const Settings& settings_;
  const model::Vector& kernel_;
  const model::Vector& positions_;
};

/// Unmasked attention with rotary positions in two dimensions, then a feed-forward block.
class EncoderBlock {
 public:
  EncoderBlock(model::Weights& weights, const Settings& settings, const std::string& prefix);
  std::size_t scratch_floats_per_row() const { return buffers_.floats_per_row(); }
  void forward(const Pass& pass) const;

 private:
  void rotate(const Pass& pass) const;
  void attend(const Pass& pass, std::size_t first_patch, model::Rows out) const;

  const Settings& settings_;
  const model::Vector& attention_norm_;
  const model::Matrix& qkv_;
  const model::Matrix& output_;
  const model::Vector& mlp_norm_;
  const model::Matrix& up_;
  const model::Matrix& down_;
  model::Buffers<3> buffers_;
};

/// Makes a row of the text model's width from each tile of patches.
class Projector {
 public:
  Projector(model::Weights& weights, const Settings& settings);
  std::size_t scratch_floats_per_row() const { return buffers_.floats_per_row(); }
  void forward(const Pass& pass) const;

 private:
  void gather_tile(const Pass& pass, std::size_t tile, std::span<float> merged) const;

  const Settings& settings_;
  model::Buffers<2> buffers_;
  const model::Vector& final_norm_;
  const model::Matrix& first_;
  const model::Matrix& second_;
  const model::Vector& post_norm_;
};

}  // namespace waste::families::k3
