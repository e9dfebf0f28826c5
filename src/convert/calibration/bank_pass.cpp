#include "convert/calibration/bank_pass.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "container/codebooks.hpp"
#include "io/file.hpp"
#include "pipeline/experts.hpp"

namespace waste::convert {
namespace {

constexpr std::size_t tokens_per_packing = 64;
constexpr std::size_t product_rows_per_task = 4 * kernels::ExpertCodec::row_tile;

std::byte* bytes_of(std::span<float> row) { return reinterpret_cast<std::byte*>(row.data()); }

// Chosen on Granite, by the errors' effect on the logits of other texts.
constexpr double layer_doubt = 0.55;
constexpr double input_doubt = 0.4;
constexpr double activation_doubt = 0.38;
/// The tokens with the least weights are many and tell little.
constexpr double studied_share_of_weight = 0.85;
constexpr std::size_t least_studied_tokens = 256;

}  // namespace

BankPass::BankPass(const container::Manifest& manifest, const container::Bank& bank, std::filesystem::path directory,
                   std::size_t tokens, pipeline::Executor& executor)
    : layout_(manifest.record),
      bank_(bank),
      directory_(std::move(directory)),
      executor_(executor),
      codec_(kernels::make_expert_codec(layout_.format, kernels::supported_isas().back())),
      floats_(kernels::float_kernels(kernels::supported_isas().back())),
      rotate_(layout_.format.rotated ? kernels::rotation_kernel(kernels::supported_isas().back()) : nullptr),
      books_(container::matrix_kinds * codec_->books_bytes()),
      scratch_(executor.workers() * kernels::ExpertCodec::scratch_bytes),
      inputs_(tokens, layout_.shape.width),
      packed_inputs_(tokens, codec_->packed_bytes(layout_.shape.width) / sizeof(float)),
      sums_(tokens, layout_.shape.width),
      routes_(bank.experts) {
  const std::vector<float> codebooks =
      container::read_codebook_block(layout_.format, bank, directory_ / container::codebooks_file);
  const std::size_t values = layout_.format.codebook_values();
  for (std::size_t kind = 0; kind < container::matrix_kinds; ++kind) {
    codec_->prepare_books(std::span(codebooks).subspan(kind * values, values),
                          books_.data() + kind * codec_->books_bytes());
  }
}

void BankPass::pack(kernels::ConstRows rows, kernels::Rows packed) const {
  executor_.parallel_for(divide_up(rows.count, tokens_per_packing), [&](std::size_t task, std::size_t worker) {
    for (std::size_t row = task * tokens_per_packing; row < std::min(rows.count, (task + 1) * tokens_per_packing);
         ++row) {
      codec_->pack(kernels::rotated_in(scratch(worker), rotate_, rows[row]), bytes_of(packed[row]));
    }
  });
}

void BankPass::take(const pipeline::Layer& layer) {
  activation_ = layer.activation;
  biases_ = layer.biases;
  pack(layer.input, packed_inputs_.rows(taken_, layer.input.count));
  const std::size_t top_k = layer.ids.size() / layer.input.count;
  for (std::size_t row = 0; row < layer.input.count; ++row, ++taken_) {
    std::ranges::copy(layer.input[row], inputs_[taken_].begin());
    for (std::size_t at = row * top_k; at < (row + 1) * top_k; ++at) {
      routes_[layer.ids[at]].push_back({taken_, layer.weights[at]});
    }
  }
}

double BankPass::squared_weight(const std::vector<Route>& routes) {
  double sum = 0;
  for (const Route& route : routes) sum += double{route.weight} * route.weight;
  return std::isfinite(sum) ? sum : 0;
}

double BankPass::importance(std::size_t expert, std::size_t kind) const {
  const double share = mean_squared_weight_ > 0 ? squared_weight(routes_[expert]) / mean_squared_weight_ : 1;
  // Down has no layer's statistics to lean on, so with few tokens it needs the search that it gets uncalibrated.
  return kind == pipeline::down_matrix ? std::max(share, 0.75) : share;
}

std::vector<encoder::Sample> BankPass::samples(std::size_t expert,
                                               pipeline::FunctionRef<const float*(std::size_t)> values_of) const {
  const std::vector<Route>& routes = routes_[expert];
  std::vector<encoder::Sample> all;
  for (std::size_t i = 0; i < routes.size(); ++i) {
    if (std::isfinite(routes[i].weight)) all.push_back({values_of(i), std::abs(routes[i].weight)});
  }
  std::ranges::sort(all, {}, [](const encoder::Sample& sample) { return std::pair(-sample.weight, sample.values); });
  double wanted = studied_share_of_weight * squared_weight(routes);
  std::size_t count = 0;
  for (; count < all.size() && (wanted > 0 || count < least_studied_tokens); ++count) {
    wanted -= double{all[count].weight} * all[count].weight;
  }
  all.resize(count);
  return all;
}

void BankPass::study_inputs() {
  if (layer_metric_) return;
  for (const std::vector<Route>& routes : routes_) {
    mean_squared_weight_ += squared_weight(routes) / static_cast<double>(routes_.size());
  }
  encoder::Covariance& all = layer_covariance_.emplace(inputs_.width, layout_.format.rotated);
  all.add(inputs_);
  all.shrink(layer_doubt);
  encoder::Covariance copy(inputs_.width, layout_.format.rotated);
  copy.shrink_towards(all, 1);
  layer_metric_ = std::make_shared<encoder::Metric>(std::move(copy).factorise());
}

std::shared_ptr<const encoder::Metric> BankPass::input_metric(std::size_t expert) const {
  const std::vector<Route>& routes = routes_[expert];
  if (!layer_covariance_ || !has_own_statistics(routes.size(), inputs_.count, inputs_.width)) return layer_metric_;
  encoder::Covariance own(inputs_.width, layout_.format.rotated);
  own.add(samples(expert, [&](std::size_t i) -> const float* { return inputs_[routes[i].token].data(); }));
  own.shrink_towards(*layer_covariance_, input_doubt);
  return std::make_shared<encoder::Metric>(std::move(own).factorise());
}

std::shared_ptr<const encoder::Metric> BankPass::activation_metric(std::size_t expert,
                                                                   kernels::ConstRows activations) const {
  encoder::Covariance own(activations.width, layout_.format.rotated);
  own.add(samples(expert, [&](std::size_t i) { return activations[i].data(); }));
  own.shrink(activation_doubt);
  return std::make_shared<encoder::Metric>(std::move(own).factorise());
}

void BankPass::multiply(std::size_t expert, const std::byte* record, std::size_t kind,
                        std::span<const std::byte* const> packed, kernels::Rows out,
                        pipeline::FunctionRef<void(kernels::RowRange)> use) const {
  if (packed.empty()) return;
  executor_.parallel_for(divide_up(out.width, product_rows_per_task), [&](std::size_t task, std::size_t worker) {
    const std::size_t first = task * product_rows_per_task;
    const kernels::RowRange range{first, std::min(product_rows_per_task, out.width - first)};
    const kernels::Rows products = out.columns(first, range.count);
    codec_->matmul(layout_.matrices[kind].view(record), range, books_.data() + kind * codec_->books_bytes(), packed,
                   products, scratch(worker));
    for (std::size_t row = 0; row < products.count && biases_[kind].count > 0; ++row) {
      floats_.add_scaled(1, biases_[kind][expert].subspan(first, range.count), products[row]);
    }
    if (use) use(range);
  });
}

encoder::Floats BankPass::activations(std::size_t expert, const std::byte* record) const {
  const std::vector<Route>& routes = routes_[expert];
  std::vector<const std::byte*> packed(routes.size());
  for (std::size_t i = 0; i < routes.size(); ++i) packed[i] = bytes_of(packed_inputs_[routes[i].token]);
  encoder::Floats gates(routes.size(), layout_.shape.intermediate);
  const encoder::Floats ups(routes.size(), layout_.shape.intermediate);
  multiply(expert, record, pipeline::gate_matrix, packed, gates, {});
  multiply(expert, record, pipeline::up_matrix, packed, ups, [&](kernels::RowRange range) {
    for (std::size_t row = 0; row < gates.count; ++row) {
      const std::span<float> gate = gates[row].subspan(range.first, range.count);
      floats_.activate(activation_, gate, ups[row].subspan(range.first, range.count), gate);
    }
  });
  return gates;
}

void BankPass::add_next(const std::byte* record, kernels::ConstRows activations) {
  const std::vector<Route>& routes = routes_[added_];
  const encoder::Floats rows(routes.size(), codec_->packed_bytes(activations.width) / sizeof(float));
  pack(activations, rows);
  std::vector<const std::byte*> packed(routes.size());
  for (std::size_t i = 0; i < routes.size(); ++i) packed[i] = bytes_of(rows[i]);
  const encoder::Floats outputs(routes.size(), sums_.width);
  multiply(added_, record, pipeline::down_matrix, packed, outputs, [&](kernels::RowRange range) {
    for (std::size_t i = 0; i < routes.size(); ++i) {
      floats_.add_scaled(routes[i].weight, outputs[i].subspan(range.first, range.count),
                         sums_[routes[i].token].subspan(range.first, range.count));
    }
  });
  ++added_;
}

std::vector<std::byte> BankPass::read_record(std::size_t expert) const {
  const io::File file(directory_ / bank_.file);
  const std::uint64_t offset = expert * bank_.stride;
  std::vector<std::byte> record(layout_.stride);
  file.read(offset, std::span(record).first(std::min<std::uint64_t>(record.size(), file.size() - offset)));
  return record;
}

void BankPass::add_stored(std::size_t end) {
  while (added_ < std::min(end, bank_.experts)) {
    const std::vector<std::byte> record = read_record(added_);
    add_next(record.data(), activations(added_, record.data()));
  }
}

}  // namespace waste::convert
