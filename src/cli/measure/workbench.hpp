#pragma once

#include <cstddef>
#include <cstdint>

#include "container/record.hpp"
#include "engine/runtime.hpp"
#include "io/memory.hpp"
#include "kernels/experts/expert_format.hpp"
#include "kernels/trunk/trunk_matrix.hpp"

namespace waste::measure {

/// Times the kernels over weights of noise, on the threads and instruction set that the options choose. Each call is
/// one pass, of which callers take the median.
class Workbench {
 public:
  /// `bytes` of weights. They come from RAM if that is several times the processor's caches, and must be no
  /// fewer than one matrix of any expert to be timed.
  Workbench(const PipelineOptions& options, std::size_t bytes);

  kernels::Isa isa() const { return runtime_.isa(); }
  std::size_t threads() const { return runtime_.executor().workers(); }

  double read_bytes_per_s();
  /// Of codes and scales, for one token. Trunk formats are the quantised ones.
  double trunk_matvec_bytes_per_s(kernels::TrunkFormat format);
  /// Whole experts for one token, with the table that each must build for its last matrix.
  double expert_matvec_weights_per_s(const kernels::ExpertFormat& format, container::ExpertShape shape);

  /// Multiply-adds a second, for a batch of `tokens`.
  double trunk_matmul_per_s(kernels::TrunkFormat format, std::size_t tokens);
  double expert_matmul_per_s(const kernels::ExpertFormat& format, container::ExpertShape shape, std::size_t tokens);

 private:
  struct Expert;

  double seconds_for(std::size_t tasks, pipeline::FunctionRef<void(std::size_t task, std::size_t worker)> body);
  double trunk_weights_per_s(const kernels::RowFormat& row, kernels::Arithmetic arithmetic, std::size_t tokens);
  std::size_t tasks_for(std::size_t task_bytes, std::size_t tokens) const;
  /// The task's own codes, and their scales.
  kernels::ExpertMatrix noise(std::size_t task, std::size_t task_bytes, std::size_t rows, std::size_t cols) const;
  std::byte* scratch(std::size_t worker) const;

  engine::Runtime runtime_;
  io::Memory codes_;
  io::Memory scales_;
  io::Memory scratch_;
};

/// Enough for a Workbench to miss the caches of `threads` cores, unless that is more than `most_bytes`.
std::size_t uncached_bytes(std::size_t threads, std::uint64_t most_bytes);

double median_of(std::size_t passes, pipeline::FunctionRef<double()> measure);

}  // namespace waste::measure
