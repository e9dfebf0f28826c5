#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "convert/encoder/expert_encoder.hpp"
#include "convert/steps.hpp"

namespace waste::convert {

/// Turns a step's fetched blocks into the container's bytes, on the calling thread's workers.
class StepEncoder {
 public:
  StepEncoder(const container::Manifest& manifest, encoder::Recipe recipe, std::stop_token stop);

  /// For plan_steps(): 0 if the format has no codebooks.
  std::size_t sample_weights() const { return experts_ ? experts_->sample_weights() : 0; }

  /// Fills the start of `out` with the pieces of place(step), back to back. Expert steps use the codebooks of the last
  /// codebook step. A header step reads its expert's bands back from the container in `directory`.
  encoder::Distortion encode(const Step& step, const checkpoint::FetchedBlocks& fetched,
                             const std::filesystem::path& directory, std::vector<std::byte>& out);

  /// Stands in for a codebook step that an earlier run made.
  void restore_codebooks(std::vector<float> codebooks) { codebooks_ = std::move(codebooks); }

 private:
  using Fetched = checkpoint::FetchedBlocks;

  std::vector<kernels::Rows> widen(std::span<const checkpoint::Block> blocks, const Fetched& fetched);
  encoder::Distortion encode_trunk(const Step& step, const Fetched& fetched, std::span<std::byte> out);
  void fit_codebooks(const Step& step, const Fetched& fetched, std::span<std::byte> out);
  encoder::Distortion encode_experts(const Step& step, const Fetched& fetched, std::span<std::byte> out);
  encoder::Distortion encode_band(const Step& step, const Fetched& fetched, std::span<std::byte> out);
  /// `weights` are the block's, if the format has codebooks.
  encoder::Distortion encode_matrix(std::size_t kind, const checkpoint::Block& block, const Fetched& fetched,
                                    kernels::ConstRows weights, std::span<std::byte> codes,
                                    std::span<std::byte> scales) const;
  void encode_header(const Step& step, const std::filesystem::path& directory, std::span<std::byte> out) const;

  const container::Manifest& manifest_;
  std::stop_token stop_;
  std::optional<encoder::ExpertEncoder> experts_;
  std::vector<float> codebooks_;
  std::vector<float> weights_;
};

}  // namespace waste::convert
