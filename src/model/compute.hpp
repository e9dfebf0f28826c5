#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>

#include "io/memory.hpp"
#include "kernels/float_kernels.hpp"
#include "kernels/rotation/rotation.hpp"
#include "kernels/trunk/trunk_kernels.hpp"
#include "model/scratch.hpp"
#include "model/weights.hpp"
#include "pipeline/executor/executor.hpp"
#include "pipeline/fetch/trunk_stream.hpp"

namespace waste::model {

/// y = matrix · x, row by row.
struct Product {
  const Matrix& matrix;
  Rows y;
};

/// What sizes a Compute.
struct ComputeShape {
  /// For steps of up to `rows` rows through `weights`, whose formats must be known.
  ComputeShape(const Weights& weights, kernels::Isa isa, std::size_t rows, std::size_t tile_floats_per_row = 0);

  std::size_t worker_bytes() const;
  std::size_t shared_bytes(std::size_t workers) const;
  std::size_t bytes(std::size_t workers) const { return shared_bytes(workers) + workers * worker_bytes(); }

  std::size_t packed_bytes = 0;
  std::size_t tile_packed_bytes = 0;
  std::size_t tile_bytes = 0;
};

/// Spreads kernels over the workers, and knows nothing of any model. How work is divided never changes a result.
/// One caller at a time; the functions that take a `worker` are for use inside parallel_for().
class Compute {
 public:
  /// Rows of tile_scratch().
  static constexpr std::size_t tile_rows = 64;

  /// `stream` supplies the matrices that are not resident.
  Compute(const ComputeShape& shape, kernels::Isa isa, pipeline::Executor& executor,
          pipeline::TrunkStream* stream = nullptr);

  /// Applies until the next call, and `cancelled` must last as long. Once it returns true, multiply() throws
  /// pipeline::Cancelled.
  void begin(kernels::Arithmetic arithmetic, pipeline::CancelCheck cancelled);
  kernels::Arithmetic arithmetic() const { return arithmetic_; }
  pipeline::CancelCheck cancelled() const { return cancelled_; }

  const kernels::FloatKernels& floats() const { return floats_; }
  std::size_t workers() const { return executor_.workers(); }
  void parallel_for(std::size_t tasks, pipeline::FunctionRef<void(std::size_t task, std::size_t worker)> body) {
    executor_.parallel_for(tasks, body);
  }
  /// For light work on each row. A single row stays on the calling thread.
  void for_each_row(std::size_t rows, pipeline::FunctionRef<void(std::size_t row)> body);

  /// y = x ⊙ factors, row by row.
  void scale_columns(ConstRows x, std::span<const float> factors, Rows y);

  /// Several products of one input share its packing and one parallel region.
  void multiply(ConstRows x, std::initializer_list<Product> products);

  /// From now on multiply() and announce() only call this, which is how a conversion sees each matrix's input.
  using Delegate = pipeline::FunctionRef<void(ConstRows x, std::span<const Product> products)>;
  void delegate_to(Delegate delegate) { delegate_ = delegate; }
  /// Call before using an Access::by_head matrix. x is what it would multiply if it were used whole.
  void announce(const Matrix& matrix, ConstRows x) const {
    const Product product{matrix, {}};
    if (delegate_) delegate_(x, {&product, 1});
  }

  /// Products with a slice of an Access::by_head matrix, for up to tile_rows rows.
  void multiply_on(std::size_t worker, const kernels::TrunkMatrix& w, ConstRows x, Rows y);
  void multiply_transposed_on(std::size_t worker, const kernels::TrunkMatrix& w, ConstRows x, Rows y);
  std::byte* kernel_scratch(std::size_t worker) const { return worker_memory_.data() + worker * shape_.worker_bytes(); }
  Scratch tile_scratch(std::size_t worker) const;
  /// Memory that all workers may use until the next multiply().
  std::span<float> shared_scratch() const { return packed_.as<float>(); }

  /// Gives back the memory that grows with the rows.
  void release_scratch() { packed_.release(0, packed_.size()); }

 private:
  struct Job {
    kernels::TrunkMatrix w;
    Rows y;
  };
  void pack(const kernels::RowFormat& format, ConstRows x);
  void run(std::span<const Job> jobs);
  void run_streamed(const Product& product);

  ComputeShape shape_;
  const kernels::FloatKernels& floats_;
  const kernels::TrunkKernels& trunk_;
  kernels::Rotation rotate_;
  Delegate delegate_;
  pipeline::Executor& executor_;
  pipeline::TrunkStream* stream_;
  kernels::Arithmetic arithmetic_ = kernels::Arithmetic::matvec;
  pipeline::CancelCheck cancelled_;
  io::Memory packed_;
  io::Memory worker_memory_;  ///< for each worker: the kernels' scratch, a packed tile, the blocks' tile
};

}  // namespace waste::model
