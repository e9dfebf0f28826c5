#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <tuple>
#include <utility>
#include <vector>

#include "convert/encoder/expert_encoder.hpp"
#include "convert/steps.hpp"

namespace waste::convert {

class BankPass;
class Calibrator;

/// Turns a step's fetched blocks into the container's bytes, on the calling thread's workers.
class StepEncoder {
 public:
  StepEncoder(const container::Manifest& manifest, encoder::Recipe recipe, std::stop_token stop);
  ~StepEncoder();

  /// Borrows both. From now on calibrated steps get error feedback; they must come in order, though any may be skipped.
  void calibrate_on(const std::vector<std::vector<Token>>& sequences, const model::ModelSpec& spec);

  /// For plan_steps(): 0 if the format has no codebooks.
  std::size_t sample_weights() const { return experts_ ? experts_->sample_weights() : 0; }

  /// Fills the start of `out` with the pieces of place(step), back to back. Expert steps use the codebooks of the last
  /// codebook step. Header steps and calibrated ones read what earlier steps wrote to the container in `directory`.
  encoder::Distortion encode(const Step& step, const checkpoint::FetchedBlocks& fetched,
                             const std::filesystem::path& directory, std::vector<std::byte>& out);

  /// Stands in for a codebook step that an earlier run made.
  void restore_codebooks(std::vector<float> codebooks) { codebooks_ = std::move(codebooks); }

 private:
  using Fetched = checkpoint::FetchedBlocks;

  /// The weights as they are to be stored, which is after any rotation.
  std::vector<kernels::Rows> widen(const Step& step, std::span<const checkpoint::Block> blocks, const Fetched& fetched);
  /// Null unless the step is to have feedback.
  Calibrator* calibrator_for(const Step& step, const std::filesystem::path& directory);
  encoder::Distortion encode_trunk(const Step& step, const Fetched& fetched, Calibrator* calibrator,
                                   std::span<std::byte> out);
  void fit_codebooks(const Step& step, const Fetched& fetched, std::span<std::byte> out);
  encoder::Distortion encode_experts(const Step& step, const Fetched& fetched, BankPass* pass,
                                     std::span<std::byte> out);
  encoder::Distortion encode_band(const Step& step, const Fetched& fetched, BankPass* pass, std::span<std::byte> out);
  /// `weights` are the block's, if the format has codebooks.
  encoder::Distortion encode_matrix(std::size_t kind, const checkpoint::Block& block, const Fetched& fetched,
                                    kernels::ConstRows weights, const encoder::Metric* metric, double importance,
                                    std::span<std::byte> codes, std::span<std::byte> scales) const;
  void encode_header(const Step& step, const std::filesystem::path& directory, std::span<std::byte> out) const;

  const container::Manifest& manifest_;
  std::stop_token stop_;
  std::optional<encoder::ExpertEncoder> experts_;
  std::vector<float> codebooks_;
  std::vector<float> weights_;

  const std::vector<std::vector<Token>>* sequences_ = nullptr;
  const model::ModelSpec* spec_ = nullptr;
  std::unique_ptr<Calibrator> calibrator_;
  /// Of the last band, which the next bands of its matrix share.
  std::shared_ptr<const encoder::Metric> band_metric_;
  std::tuple<const container::Bank*, std::size_t, std::size_t> banded_matrix_;  ///< bank, expert and kind
};

}  // namespace waste::convert
