#include "pipeline/compute/expert_math.hpp"

#include <algorithm>
#include <utility>

namespace waste::pipeline {
namespace {

using kernels::Arithmetic;

// A generation step has room for all its routes. A batch has room for two experts that every token chose, and so for
// dozens of the usual kind.
std::size_t working_rows(const Shape& shape, std::size_t tokens, Arithmetic arithmetic) {
  const std::size_t routes = tokens * shape.top_k;
  return arithmetic == Arithmetic::matvec ? routes : std::min(routes, std::max<std::size_t>(2 * tokens, 128));
}

/// The rows of a job that share one pass over its down matrix. Each needs a table, and those should stay in a core's
/// own caches.
std::size_t rows_per_pass(std::size_t tokens, std::size_t table_bytes) {
  constexpr std::size_t most_rows = 8;
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  return std::max<std::size_t>(1, std::min({tokens, most_rows, most_bytes / table_bytes}));
}

}  // namespace

ExpertMath::Layout::Layout(const Shape& shape, Capacity capacity, const kernels::ExpertCodec& codec,
                           std::size_t workers) {
  if (shape.bank_experts.empty()) return;
  const auto add = [this](std::size_t count, std::size_t each_bytes) {
    const Array array{bytes, round_up(each_bytes, 64)};
    bytes += count * array.stride;
    return array;
  };
  // Strides of a multiple of 4 KiB would put the same column of every row in one set of the cache.
  const auto padded = [](std::size_t each_bytes) { return each_bytes + 64; };
  const std::size_t matmul_rows = working_rows(shape, capacity.matmul_tokens, Arithmetic::matmul);
  const std::size_t rows = std::max(matmul_rows, working_rows(shape, capacity.matvec_tokens, Arithmetic::matvec));

  books = add(3 * shape.bank_experts.size(), codec.books_bytes());
  scratch = add(workers, kernels::ExpertCodec::scratch_bytes);
  pass_rows = rows_per_pass(capacity.matvec_tokens, codec.table_bytes(shape.intermediate));
  down_tables = add(workers * pass_rows, codec.table_bytes(shape.intermediate));
  input_tables = add(2 * capacity.matvec_tokens, codec.table_bytes(shape.width));
  const std::size_t tables_end = std::exchange(bytes, input_tables.offset);
  packed_inputs = add(capacity.matmul_tokens, padded(codec.packed_bytes(shape.width)));
  bytes = std::max(bytes, tables_end);
  hidden = add(rows, padded(shape.intermediate * sizeof(float)));
  result = add(rows, padded(std::max(shape.width, shape.intermediate) * sizeof(float)));
  packed_hidden = add(matmul_rows, padded(codec.packed_bytes(shape.intermediate)));
  operands = add(workers, std::max(capacity.matmul_tokens, capacity.matvec_tokens) * sizeof(void*));
  bytes = round_up(bytes, io::huge_page_bytes);
}

std::size_t ExpertMath::bytes(const Shape& shape, Capacity capacity, kernels::Isa isa, std::size_t workers) {
  return Layout(shape, capacity, *kernels::make_expert_codec(shape.format, isa), workers).bytes +
         workers * sizeof(TableOwner);
}

ExpertMath::ExpertMath(const Experts& experts, Capacity capacity, kernels::Isa isa, std::size_t workers)
    : shape_(experts.shape),
      codec_(kernels::make_expert_codec(shape_.format, isa)),
      floats_(kernels::float_kernels(isa)),
      rotate_(shape_.format.rotated ? kernels::rotation_kernel(isa) : nullptr),
      layout_(shape_, capacity, *codec_, workers),
      memory_(layout_.bytes, io::Memory::Pages::huge),
      table_owners_(workers) {
  for (std::size_t bank = 0; bank < experts.banks.size(); ++bank) {
    for (const Matrix matrix : {gate_matrix, up_matrix, down_matrix}) {
      codec_->prepare_books(experts.banks[bank].codebooks[matrix], books(bank, matrix));
    }
  }
}

std::size_t ExpertMath::ring_rows(const Layer& layer) const {
  return working_rows(shape_, layer.input.count, layer.arithmetic);
}

void ExpertMath::begin_layer(const Layer& layer, Executor& executor) {
  layer_ = &layer;
  const Capacity used =
      layer.arithmetic == Arithmetic::matmul ? Capacity{layer.input.count, 0} : Capacity{0, layer.input.count};
  layout_ = Layout(shape_, used, *codec_, table_owners_.size());
  std::ranges::fill(table_owners_, TableOwner{});
  const std::size_t tokens = layer.input.count;
  if (layer.arithmetic == Arithmetic::matmul) {
    executor.parallel_for(tokens, [&](std::size_t token, std::size_t worker) {
      codec_->pack(as_input(layer.input[token], worker), at(layout_.packed_inputs, token));
    });
  } else {
    const std::size_t shares = (executor.workers() + 2 * tokens - 1) / (2 * tokens);
    executor.parallel_for(2 * tokens * shares, [&](std::size_t task, std::size_t worker) {
      const std::size_t table = task / shares;
      codec_->build_table_share(books(layer.bank, static_cast<Matrix>(table % 2)),
                                as_input(layer.input[table / 2], worker), {task % shares, shares},
                                at(layout_.input_tables, table));
    });
  }
  executor.parallel_for(tokens, [&](std::size_t token, std::size_t) { std::ranges::fill(layer.output[token], 0.0F); });
}

kernels::Rows ExpertMath::rows_of(const Job& job, Array array, std::size_t width) const {
  return {reinterpret_cast<float*>(at(array, job.first_row)), job.tokens.size(), width, array.stride / sizeof(float)};
}

kernels::ExpertMatrix ExpertMath::matrix_in(const std::byte* record, Matrix matrix) const {
  return {shape_.rows(matrix), shape_.cols(matrix), record + shape_.code_offsets[matrix],
          record + shape_.scale_offsets[matrix]};
}

std::span<const std::byte*> ExpertMath::operands(std::size_t worker, std::size_t count) const {
  return {reinterpret_cast<const std::byte**>(at(layout_.operands, worker)), count};
}

void ExpertMath::matmul(const Job& job, const std::byte* record, Matrix matrix, kernels::RowRange rows,
                        kernels::Rows out, std::size_t worker) const {
  const std::span<const std::byte*> packed = operands(worker, job.tokens.size());
  for (std::size_t row = 0; row < packed.size(); ++row) {
    packed[row] = matrix == down_matrix ? at(layout_.packed_hidden, job.first_row + row)
                                        : at(layout_.packed_inputs, job.tokens[row]);
  }
  codec_->matmul(matrix_in(record, matrix), rows, books(job.id.bank, matrix), packed, out, at(layout_.scratch, worker));
}

void ExpertMath::add_bias(const Job& job, Matrix matrix, std::size_t first, std::span<float> products) const {
  const kernels::ConstRows& biases = layer_->biases[matrix];
  if (biases.count > 0) floats_.add_scaled(1, biases[job.id.expert].subspan(first, products.size()), products);
}

void ExpertMath::up(const Job& job, const std::byte* record, kernels::RowRange rows, std::size_t worker) const {
  const kernels::Rows gates = rows_of(job, layout_.hidden, shape_.intermediate).columns(rows.first, rows.count);
  const kernels::Rows ups = rows_of(job, layout_.result, shape_.intermediate).columns(rows.first, rows.count);
  for (const Matrix matrix : {gate_matrix, up_matrix}) {
    const kernels::Rows out = matrix == gate_matrix ? gates : ups;
    if (layer_->arithmetic == Arithmetic::matmul) {
      matmul(job, record, matrix, rows, out, worker);
      continue;
    }
    const std::span<const std::byte*> tables = operands(worker, out.count);
    for (std::size_t row = 0; row < out.count; ++row)
      tables[row] = at(layout_.input_tables, 2 * std::size_t{job.tokens[row]} + matrix);
    codec_->matvec(matrix_in(record, matrix), rows, books(job.id.bank, matrix), tables, out,
                   at(layout_.scratch, worker));
  }
  for (std::size_t row = 0; row < gates.count; ++row) {
    add_bias(job, gate_matrix, rows.first, gates[row]);
    add_bias(job, up_matrix, rows.first, ups[row]);
    floats_.activate(layer_->activation, gates[row], ups[row], gates[row]);
  }
}

void ExpertMath::pack(const Job& job) const {
  const kernels::Rows hidden = rows_of(job, layout_.hidden, shape_.intermediate);
  for (std::size_t row = 0; row < hidden.count; ++row) {
    if (rotate_ != nullptr) rotate_(hidden[row], hidden[row].data());
    codec_->pack(hidden[row], at(layout_.packed_hidden, job.first_row + row));
  }
}

// Workers that share a job each build the tables: that takes no longer than waiting for one of them to, and leaves them
// in their own cache.
Clock::duration ExpertMath::down(const Job& job, const std::byte* record, kernels::RowRange rows, std::size_t worker) {
  const kernels::Rows out = rows_of(job, layout_.result, shape_.width).columns(rows.first, rows.count);
  Clock::duration decoding{};
  if (layer_->arithmetic == Arithmetic::matmul) {
    matmul(job, record, down_matrix, rows, out, worker);
    return decoding;
  }
  const std::byte* down_books = books(job.id.bank, down_matrix);
  const kernels::Rows hidden = rows_of(job, layout_.hidden, shape_.intermediate);
  for (std::size_t first = 0; first < out.count; first += layout_.pass_rows) {
    const std::span<const std::byte*> tables = operands(worker, std::min(layout_.pass_rows, out.count - first));
    const auto table = [&](std::size_t row) { return at(layout_.down_tables, worker * layout_.pass_rows + row); };
    if (TableOwner& owner = table_owners_[worker]; owner.job != &job || owner.first_row != first) {
      const auto start = Clock::now();
      for (std::size_t row = 0; row < tables.size(); ++row)
        codec_->build_table(down_books, as_input(hidden[first + row], worker), table(row));
      decoding += Clock::now() - start;
      owner = {&job, first};
    }
    for (std::size_t row = 0; row < tables.size(); ++row) tables[row] = table(row);
    codec_->matvec(matrix_in(record, down_matrix), rows, down_books, tables, out.rows(first, tables.size()),
                   at(layout_.scratch, worker));
  }
  return decoding;
}

void ExpertMath::merge(const Job& job, kernels::RowRange columns) const {
  const kernels::Rows results = rows_of(job, layout_.result, shape_.width).columns(columns.first, columns.count);
  const kernels::Rows output = layer_->output.columns(columns.first, columns.count);
  for (std::size_t row = 0; row < results.count; ++row) {
    add_bias(job, down_matrix, columns.first, results[row]);
    floats_.add_scaled(job.weights[row], results[row], output[job.tokens[row]]);
  }
}

}  // namespace waste::pipeline
