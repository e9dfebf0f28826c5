#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <vector>

#include "convert/calibration/arena_executor.hpp"
#include "convert/calibration/bank_pass.hpp"
#include "convert/calibration/stored_trunk.hpp"
#include "model/network.hpp"
#include "waste/tokenizer.hpp"

namespace waste::convert {

/// Carries the calibration tokens through an unfinished container with the engine's own parts, to find the inputs of
/// what is to be encoded next. It reads only what has been written, never the checkpoint, so each matrix is fitted to
/// the inputs that it will really get, and a resumed conversion finds the same ones with no state saved.
///
/// Ask in the order of the steps, once all earlier ones are written; any may be skipped. For use inside with_workers().
class Calibrator {
 public:
  /// Borrows the manifest and the sequences. The steps that need no calibration are all in `directory` already.
  Calibrator(const model::ModelSpec& spec, const container::Manifest& manifest,
             const std::vector<std::vector<Token>>& sequences, std::filesystem::path directory, std::stop_token stop);

  // Each result is valid until the next call.
  const encoder::Metric& metric_for(const container::TrunkTensor& tensor);
  BankPass& pass_through(const container::Bank& bank);

 private:
  /// How a sequence's run through the present sublayer ends. A gate is a matrix of the residual scheme.
  enum class End { done, at_gate, at_tensor, at_experts };
  /// Leaves the parts' code at a matrix that cannot be used yet.
  struct Halt {
    End end;
  };

  void embed();
  /// Runs every sequence through the present sublayer, and moves on to the next if they get through.
  void run_sublayer();
  End run_sequence(const model::Sublayer& sublayer, std::size_t first, std::size_t rows);
  void multiply(kernels::ConstRows x, std::span<const model::Product> products);
  void run_experts(const pipeline::Layer& layer, std::size_t first);

  const container::Manifest& manifest_;
  const std::vector<std::vector<Token>>& sequences_;
  std::filesystem::path directory_;
  std::size_t longest_;
  ArenaExecutor executor_;
  model::Network network_;
  StoredTrunk trunk_;
  model::Compute for_parts_;     ///< hands their products to multiply()
  model::Compute for_products_;  ///< computes them
  io::Memory scratch_;
  encoder::Floats stream_;
  std::vector<std::uint32_t> tokens_;   ///< of all the sequences
  std::vector<std::uint32_t> choices_;  ///< each token's Position::choice
  encoder::Floats inputs_;              ///< of the present sublayer
  encoder::Floats outputs_;

  std::vector<const model::Sublayer*> sublayers_;
  std::size_t sublayer_ = 0;
  bool has_inputs_ = false;
  std::optional<BankPass> bank_;  ///< of the present sublayer, once its experts are reached
  const container::Bank* reached_bank_ = nullptr;

  const container::TrunkTensor* wanted_ = nullptr;
  std::optional<encoder::Covariance> covariance_;
  std::vector<const container::TrunkTensor*> sharing_;  ///< the tensors that have the input of metric_
  encoder::Metric metric_;
};

}  // namespace waste::convert
