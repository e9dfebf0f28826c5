#include "convert/calibration/calibrator.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

namespace waste::convert {
namespace {

/// Every later token attends to the first, so an error in its key or value is not averaged away as others' are.
constexpr float first_token_emphasis = 6;
constexpr double trunk_doubt = 0.12;

std::size_t total_length(const std::vector<std::vector<Token>>& sequences) {
  std::size_t sum = 0;
  for (const std::vector<Token>& sequence : sequences) sum += sequence.size();
  return sum;
}

model::Compute make_compute(const model::Network& network, std::size_t rows, pipeline::Executor& executor) {
  const kernels::Isa isa = kernels::supported_isas().back();
  return {{network.weights(), isa, rows, network.inventory().scratch.tile_floats}, isa, executor};
}

}  // namespace

Calibrator::Calibrator(const model::ModelSpec& spec, const container::Manifest& manifest,
                       const std::vector<std::vector<Token>>& sequences, std::filesystem::path directory,
                       std::stop_token stop)
    : manifest_(manifest),
      sequences_(sequences),
      directory_(std::move(directory)),
      longest_(std::ranges::max_element(sequences, {}, [](const auto& tokens) { return tokens.size(); })->size()),
      executor_(std::move(stop)),
      network_(spec),
      trunk_(network_.weights(), manifest, directory_),
      for_parts_(make_compute(network_, longest_, executor_)),
      for_products_(make_compute(network_, longest_, executor_)),
      scratch_(longest_ * sizeof(float) *
               std::max(network_.inventory().scratch.block_floats, network_.residual().scratch_floats_per_row())),
      stream_(total_length(sequences), network_.inventory().scratch.stream_width),
      choices_(stream_.count * network_.inventory().scratch.choice_words),
      inputs_(stream_.count, spec.hidden),
      outputs_(longest_, spec.hidden) {
  for_parts_.begin(kernels::Arithmetic::matmul, {});
  for_products_.begin(kernels::Arithmetic::matmul, {});
  for (const std::vector<model::Sublayer>& layer : network_.layers()) {
    for (const model::Sublayer& sublayer : layer) sublayers_.push_back(&sublayer);
  }
  embed();
}

void Calibrator::embed() {
  std::vector<model::TableRow> table_rows(network_.inventory().tables.rows);
  std::size_t row = 0;
  for (const std::vector<Token>& sequence : sequences_) {
    tokens_.insert(tokens_.end(), sequence.begin(), sequence.end());
    for (std::size_t index = 0; index < sequence.size(); ++index, ++row) {
      const std::span<float> embedding = stream_[row].first(inputs_.width);
      trunk_.read_row(network_.embedding(), static_cast<std::size_t>(sequence[index]), embedding);
      for_parts_.floats().scale(network_.spec().embedding.scale, embedding, embedding);
      network_.look_up(std::span(sequence).first(index + 1), table_rows);
      std::span<float> values = stream_[row].subspan(network_.residual().width());
      for (const auto& [matrix, table_row] : table_rows) {
        trunk_.read_row(*matrix, table_row, values.first(matrix->cols()));
        values = values.subspan(matrix->cols());
      }
    }
  }
}

const encoder::Metric& Calibrator::metric_for(const container::TrunkTensor& tensor) {
  if (std::ranges::count(sharing_, &tensor) > 0) return metric_;
  metric_ = {};
  sharing_.clear();
  wanted_ = &tensor;
  encoder::Covariance& covariance = covariance_.emplace(tensor.row.cols, tensor.row.rotated);
  while (sharing_.empty()) run_sublayer();
  covariance.shrink(trunk_doubt);
  metric_ = std::move(covariance).factorise();
  return metric_;
}

BankPass& Calibrator::pass_through(const container::Bank& bank) {
  metric_ = {};
  sharing_.clear();
  wanted_ = nullptr;
  while (!bank_ || reached_bank_ != &bank) run_sublayer();
  bank_->study_inputs();
  return *bank_;
}

void Calibrator::run_sublayer() {
  if (sublayer_ == sublayers_.size()) fail(ErrorCode::unsupported, "the calibration text misses part of the model");
  const model::Sublayer& sublayer = *sublayers_[sublayer_];
  const auto delegate = [this](kernels::ConstRows x, std::span<const model::Product> products) {
    multiply(x, products);
  };
  for_parts_.delegate_to(delegate);
  if (bank_) bank_->add_stored();

  End end = End::done;
  std::size_t first = 0;
  for (const std::vector<Token>& sequence : sequences_) {
    end = run_sequence(sublayer, first, sequence.size());
    first += sequence.size();
  }
  has_inputs_ = end != End::at_gate;
  if (end == End::done) {
    ++sublayer_;
    has_inputs_ = false;
    bank_.reset();
  }
}

Calibrator::End Calibrator::run_sequence(const model::Sublayer& sublayer, std::size_t first, std::size_t rows) {
  model::State state(network_.inventory().state, rows, false);
  std::vector<model::Position> positions(rows);
  for (std::size_t row = 0; row < rows; ++row) positions[row] = {&state, row};
  for (std::size_t row = 0; row < rows; ++row) {
    positions[row].token = tokens_[first + row];
    positions[row].choice = choices_.data() + (first + row) * network_.inventory().scratch.choice_words;
    positions[row].stream = stream_[first + row].data();
  }
  const model::Streams streams{positions, network_.residual().width()};
  const model::Scratch scratch(scratch_.as<float>().data(), rows);
  try {
    // Reading may change the stream, so once it has got through it is not repeated.
    if (!has_inputs_) network_.residual().read(for_parts_, scratch, sublayer, streams, inputs_.rows(first, rows));
  } catch (const Halt&) {
    return End::at_gate;
  }

  std::vector<std::uint32_t> route_ids(rows * network_.inventory().experts().top_k);
  std::vector<float> route_weights(route_ids.size());
  const auto experts = [&](const pipeline::Layer& layer) { run_experts(layer, first); };
  const auto routed = [](std::size_t, kernels::ConstRows) {};
  const model::Step step{positions, for_parts_, experts, route_ids, route_weights, {}, routed, streams};
  const kernels::Rows outputs = outputs_.rows(0, rows);
  try {
    sublayer.block->forward(step, scratch, inputs_.rows(first, rows), outputs);
  } catch (const Halt& halt) {
    return halt.end;
  }
  network_.residual().write(for_parts_, sublayer, outputs, streams);
  return End::done;
}

void Calibrator::multiply(kernels::ConstRows x, std::span<const model::Product> products) {
  const auto tensor_of = [&](const model::Product& product) { return &trunk_.tensor_of(product.matrix); };
  if (covariance_ && std::ranges::count(products, wanted_, tensor_of) > 0) {
    covariance_->add(x, first_token_emphasis);
    sharing_.resize(products.size());
    std::ranges::transform(products, sharing_.begin(), tensor_of);
    throw Halt{End::at_tensor};  // NOLINT(hicpp-exception-baseclass): it is no error
  }
  for (const model::Product& product : products) {
    if (product.matrix.access != model::Matrix::Access::by_head) {
      trunk_.multiply(for_products_, x, product);
      continue;
    }
    // Such a matrix may be used ahead of one that is encoded before it, but then has no bearing on that one's input.
    trunk_.make_resident(product.matrix, wanted_ == nullptr || tensor_of(product)->code_offset < wanted_->code_offset);
  }
}

void Calibrator::run_experts(const pipeline::Layer& layer, std::size_t first) {
  if (layer.meanwhile) layer.meanwhile();
  if (bank_ && bank_->has_all_tokens()) {
    for (std::size_t row = 0; row < layer.output.count; ++row) {
      std::ranges::copy(bank_->sums()[first + row], layer.output[row].begin());
    }
    return;
  }
  reached_bank_ = &manifest_.banks[layer.bank];
  if (!bank_) bank_.emplace(manifest_, *reached_bank_, directory_, stream_.count, executor_);
  bank_->take(layer);
  throw Halt{End::at_experts};  // NOLINT(hicpp-exception-baseclass): it is no error
}

}  // namespace waste::convert
