#include "model/compute.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace waste::model {
namespace {

using kernels::Arithmetic;
using kernels::TrunkKernels;

constexpr std::size_t kernel_scratch_bytes =
    std::max(TrunkKernels::scratch_bytes, kernels::FloatKernels::scratch_bytes);
constexpr std::size_t most_jobs = 8;
/// A region ends when its last task does, so there are enough for fast cores to make up for slow ones.
constexpr std::size_t tasks_per_worker = 4;
/// About 5 µs of RAM's time. A worker's tasks are consecutive, so small ones do not break its stream of reads.
constexpr std::size_t matvec_task_bytes = 64 * kib;
/// Fewer would not pay for unpacking the weights.
constexpr std::size_t least_matmul_tokens = 64;

/// Rows of a matrix that make a task of its matvec, in a region of `all_bytes`.
std::size_t matvec_task_rows(const kernels::RowFormat& row, std::size_t all_bytes, std::size_t workers) {
  const std::size_t bytes = std::min(matvec_task_bytes, all_bytes / (workers * tasks_per_worker));
  // The integer kernels finish a vector of rows at a time.
  return round_up(bytes / row.code_bytes() + 1, row.is_quantised() ? 16 : 4);
}

}  // namespace

ComputeShape::ComputeShape(const Weights& weights, kernels::Isa isa, std::size_t rows, std::size_t tile_floats_per_row)
    : tile_bytes(Compute::tile_rows * tile_floats_per_row * sizeof(float)) {
  const TrunkKernels& trunk = kernels::trunk_kernels(isa);
  for (const Matrix& matrix : weights.matrices()) {
    const std::size_t bytes = std::max(trunk.packed_bytes(matrix.stored.row, Arithmetic::matvec),
                                       trunk.packed_bytes(matrix.stored.row, Arithmetic::matmul));
    if (matrix.access == Matrix::Access::by_head) {
      tile_packed_bytes = std::max(tile_packed_bytes, Compute::tile_rows * bytes);
    } else {
      packed_bytes = std::max(packed_bytes, rows * bytes);
    }
  }
}

std::size_t ComputeShape::shared_bytes(std::size_t workers) const {
  constexpr std::size_t least_bytes_per_worker = 256 * kib;
  return std::max(packed_bytes, workers * least_bytes_per_worker);
}

std::size_t ComputeShape::worker_bytes() const { return kernel_scratch_bytes + tile_packed_bytes + tile_bytes; }

Compute::Compute(const ComputeShape& shape, kernels::Isa isa, pipeline::Executor& executor,
                 pipeline::TrunkStream* stream)
    : shape_(shape),
      floats_(kernels::float_kernels(isa)),
      trunk_(kernels::trunk_kernels(isa)),
      rotate_(kernels::rotation_kernel(isa)),
      executor_(executor),
      stream_(stream),
      packed_(shape.shared_bytes(executor.workers()), io::Memory::Pages::huge),
      worker_memory_(executor.workers() * shape.worker_bytes(), io::Memory::Pages::huge) {}

void Compute::begin(Arithmetic arithmetic, pipeline::CancelCheck cancelled) {
  arithmetic_ = arithmetic;
  cancelled_ = cancelled;
}

void Compute::for_each_row(std::size_t rows, pipeline::FunctionRef<void(std::size_t)> body) {
  executor_.parallel_for(rows, [&](std::size_t row, std::size_t) { body(row); });
}

void Compute::scale_columns(ConstRows x, std::span<const float> factors, Rows y) {
  for_each_row(x.count,
               [&](std::size_t row) { std::ranges::transform(x[row], factors, y[row].begin(), std::multiplies()); });
}

void Compute::multiply(ConstRows x, std::initializer_list<Product> products) {
  if (cancelled_ && cancelled_()) throw pipeline::Cancelled();
  if (delegate_) return delegate_(x, {products.begin(), products.size()});
  for (const Product* next = products.begin(); next != products.end();) {
    const kernels::RowFormat& format = next->matrix.stored.row;
    pack(format, x);
    std::array<Job, most_jobs> resident;
    std::size_t count = 0;
    for (; next != products.end() && next->matrix.stored.row == format && count < most_jobs; ++next) {
      if (next->matrix.extent_rows > 0) {
        run_streamed(*next);
      } else {
        resident[count++] = {next->matrix.stored, next->y};
      }
    }
    if (count > 0) run(std::span(resident).first(count));
  }
}

void Compute::pack(const kernels::RowFormat& format, ConstRows x) {
  const std::size_t bytes = trunk_.packed_bytes(format, arithmetic_);
  executor_.parallel_for(x.count, [&](std::size_t row, std::size_t worker) {
    const auto input = kernels::rotated_in(kernel_scratch(worker), format.rotated ? rotate_ : nullptr, x[row]);
    trunk_.pack(format, arithmetic_, input, packed_.data() + row * bytes);
  });
}

void Compute::run(std::span<const Job> jobs) {
  std::size_t all_rows = 0;
  for (const Job& job : jobs) all_rows += job.w.rows;

  const kernels::RowFormat& format = jobs.front().w.row;
  const bool is_matmul = arithmetic_ == Arithmetic::matmul;
  const std::size_t task_rows =
      is_matmul ? TrunkKernels::row_tile : matvec_task_rows(format, all_rows * format.code_bytes(), workers());
  std::size_t row_tasks = 0;
  for (const Job& job : jobs) row_tasks += divide_up(job.w.rows, task_rows);

  // Where the matrices have too few rows for all the workers, a batch is divided too.
  const std::size_t tokens = jobs.front().y.count;
  const std::size_t wanted_shares = workers() > 1 ? divide_up(workers() * tasks_per_worker, row_tasks) : 1;
  const std::size_t shares = is_matmul ? std::clamp<std::size_t>(tokens / least_matmul_tokens, 1, wanted_shares) : 1;
  const std::size_t token_bytes = trunk_.packed_bytes(format, arithmetic_);

  executor_.parallel_for(shares * row_tasks, [&](std::size_t task, std::size_t worker) {
    const std::size_t first = task / row_tasks * tokens / shares;
    const std::size_t end = (task / row_tasks + 1) * tokens / shares;
    std::size_t row = task % row_tasks * task_rows;
    const Job* job = jobs.data();
    for (; row >= job->w.rows; ++job) row -= round_up(job->w.rows, task_rows);
    const std::size_t rows = std::min(task_rows, job->w.rows - row);
    trunk_.multiply(job->w.slice(row, rows), arithmetic_, packed_.data() + first * token_bytes,
                    job->y.rows(first, end - first).columns(row, rows), kernel_scratch(worker));
  });
}

void Compute::run_streamed(const Product& product) {
  const Matrix& matrix = product.matrix;
  for (std::size_t row = 0; row < matrix.rows(); row += matrix.extent_rows) {
    const auto lease = stream_->acquire(matrix.first_extent + row / matrix.extent_rows, cancelled_);
    const std::size_t rows = std::min(matrix.extent_rows, matrix.rows() - row);
    const std::byte* scales = matrix.stored.scales + row * matrix.stored.row.scale_bytes();
    const Job job{{matrix.stored.row, rows, lease.bytes().data(), scales}, product.y.columns(row, rows)};
    run({&job, 1});
  }
}

void Compute::multiply_on(std::size_t worker, const kernels::TrunkMatrix& w, ConstRows x, Rows y) {
  std::byte* packed = kernel_scratch(worker) + kernel_scratch_bytes;
  const std::size_t bytes = trunk_.packed_bytes(w.row, arithmetic_);
  for (std::size_t row = 0; row < x.count; ++row) trunk_.pack(w.row, arithmetic_, x[row], packed + row * bytes);
  trunk_.multiply(w, arithmetic_, packed, y, kernel_scratch(worker));
}

void Compute::multiply_transposed_on(std::size_t worker, const kernels::TrunkMatrix& w, ConstRows x, Rows y) {
  trunk_.multiply_transposed(w, x, y, kernel_scratch(worker));
}

Scratch Compute::tile_scratch(std::size_t worker) const {
  return {reinterpret_cast<float*>(kernel_scratch(worker) + kernel_scratch_bytes + shape_.tile_packed_bytes),
          tile_rows};
}

}  // namespace waste::model
