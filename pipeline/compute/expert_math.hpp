#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "io/memory.hpp"
#include "kernels/experts/expert_codec.hpp"
#include "kernels/rotation/rotation.hpp"
#include "pipeline/pipeline.hpp"
#include "pipeline/routing.hpp"

namespace waste::pipeline {

/// The arithmetic of the decode, matvec and merge stages, and the memory that it works in. It knows nothing of order
/// or locks: calls on different jobs, or on different rows of one, may run at once.
class ExpertMath {
 public:
  static std::size_t bytes(const Shape& shape, Capacity capacity, kernels::Isa isa, std::size_t workers);
  ExpertMath(const Experts& experts, Capacity capacity, kernels::Isa isa, std::size_t workers);

  /// The working rows that a layer should cycle through.
  std::size_t ring_rows(const Layer& layer) const;
  /// Between layers: gives back the memory that grows with the tokens.
  void release_scratch() { memory_.release(layout_.input_tables.offset, memory_.size()); }

  /// Decodes the input for every expert to share, then zeroes the output. `layer` is in use until the next call.
  void begin_layer(const Layer& layer, Executor& executor);

  void up(const Job& job, const std::byte* record, kernels::RowRange rows, std::size_t worker) const;
  void pack(const Job& job) const;
  /// Returns the part of its time that went into tables.
  Clock::duration down(const Job& job, const std::byte* record, kernels::RowRange rows, std::size_t worker);
  /// Adds some columns of the job's results to the output. Calls for different columns may run at once.
  void merge(const Job& job, kernels::RowRange columns) const;

 private:
  /// Buffers of `stride` bytes, somewhere in the memory.
  struct Array {
    std::size_t offset = 0;
    std::size_t stride = 0;
  };

  /// Made anew for each layer, so that a small step touches only the start of the memory. The first two never move.
  struct Layout {
    Layout(const Shape& shape, Capacity capacity, const kernels::ExpertCodec& codec, std::size_t workers);

    Array books;          ///< by bank and matrix
    Array scratch;        ///< by worker
    Array down_tables;    ///< by worker and row of a pass
    Array input_tables;   ///< by token, for gate and for up
    Array packed_inputs;  ///< by token; in the same place
    Array hidden;         ///< by working row: gate's product, then the activation
    Array result;         ///< by working row: up's product, then down's
    Array packed_hidden;  ///< by working row
    Array operands;       ///< by worker: the addresses of a job's packed rows or tables
    std::size_t pass_rows = 1;
    std::size_t bytes = 0;
  };

  /// Which working rows of which job a worker's tables for down were built from.
  struct alignas(64) TableOwner {
    const Job* job = nullptr;
    std::size_t first_row = 0;
  };

  std::byte* at(Array array, std::size_t index) const { return memory_.data() + array.offset + index * array.stride; }
  std::byte* books(std::size_t bank, Matrix matrix) const { return at(layout_.books, 3 * bank + matrix); }
  kernels::Rows rows_of(const Job& job, Array array, std::size_t width) const;
  kernels::ExpertMatrix matrix_in(const std::byte* record, Matrix matrix) const;
  /// x as the codec wants it, perhaps in the worker's scratch.
  std::span<const float> as_input(std::span<const float> x, std::size_t worker) const {
    return kernels::rotated_in(at(layout_.scratch, worker), rotate_, x);
  }
  std::span<const std::byte*> operands(std::size_t worker, std::size_t count) const;
  void add_bias(const Job& job, Matrix matrix, std::size_t first, std::span<float> products) const;
  void matmul(const Job& job, const std::byte* record, Matrix matrix, kernels::RowRange rows, kernels::Rows out,
              std::size_t worker) const;

  const Shape& shape_;
  std::unique_ptr<kernels::ExpertCodec> codec_;
  const kernels::FloatKernels& floats_;
  kernels::Rotation rotate_;  ///< null unless the format is rotated
  Layout layout_;
  io::Memory memory_;
  std::vector<TableOwner> table_owners_;
  const Layer* layer_ = nullptr;
};

}  // namespace waste::pipeline
