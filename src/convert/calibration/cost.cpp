#include "convert/calibration/cost.hpp"

#include <algorithm>

#include "convert/calibration/bank_pass.hpp"
#include "convert/stopwatch.hpp"
#include "convert/workers.hpp"
#include "pipeline/experts.hpp"

namespace waste::convert {
namespace {

double multiply_adds_per_s() {
  constexpr std::size_t side = 512;
  const encoder::Floats right(side, side);
  const Stopwatch time;
  const std::size_t tasks = 8 * worker_count();
  for_each_task(tasks, {}, [&](std::size_t) {
    encoder::add_product(right.rows(0, encoder::tile_rows), right, encoder::Floats(encoder::tile_rows, side));
  });
  return static_cast<double>(tasks * encoder::tile_rows * side * side) / time.seconds();
}

double panel_of(std::size_t width) { return static_cast<double>(encoder::panel_width(width)); }

/// Summing a covariance, and factorising it.
double metric_work(std::size_t width, double samples) {
  return static_cast<double>(width) * panel_of(width) * (samples / 2 + panel_of(width) / 3);
}

}  // namespace

double estimate_calibration_seconds(const Job& job) {
  if (job.calibration.empty()) return 0;
  const model::RoutedExperts experts = job.model.inventory.experts();
  const auto tokens = static_cast<double>(job.calibration_tokens());
  const std::size_t routed = job.calibration_tokens() * experts.top_k / std::max<std::size_t>(1, experts.count);
  double work = 0;
  for (const model::TensorNeed& need : job.model.inventory.trunk) {
    if (need.role != model::TensorRole::matrix) continue;
    // A sublayer is begun again for each of its inputs that is studied.
    work += (job.trunk_bits < 8 ? 2 : 1) * tokens * static_cast<double>(need.shape[0] * need.shape[1]);
  }
  for (std::size_t index = 0; index < job.steps.size(); ++index) {
    const Step& step = job.steps[index];
    if (step.encodes_experts()) work += static_cast<double>(step.weights() * routed);
    const bool has_feedback = step.kind == Step::Kind::trunk || (step.encodes_experts() && job.format.has_codebooks());
    if (index < job.journal.steps_done || !step.is_calibrated || !has_feedback) continue;
    for (std::size_t i = 0; i < step.blocks.size(); ++i) {
      const checkpoint::Block& block = step.blocks[i];
      work += static_cast<double>(block.weights()) * (panel_of(block.cols) / 2 + 128);
      if (step.kind == Step::Kind::trunk) {
        if (block.first_row == 0) work += metric_work(block.cols, tokens) / 2;  // about two matrices share an input
        continue;
      }
      const std::size_t kind = step.kind == Step::Kind::band ? step.matrix : i % container::matrix_kinds;
      const bool is_studied =
          kind == pipeline::down_matrix ||
          (kind == pipeline::gate_matrix && has_own_statistics(routed, job.calibration_tokens(), block.cols));
      if (is_studied && step.first_row == 0) work += metric_work(block.cols, static_cast<double>(routed));
    }
  }
  return work / multiply_adds_per_s();
}

}  // namespace waste::convert
