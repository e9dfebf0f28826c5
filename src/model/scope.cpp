#include "model/scope.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "model/spec.hpp"
#include "support/fail.hpp"

namespace waste::model {

Spread spread_for_products(std::size_t cols, float gain) { return {0, gain / std::sqrt(static_cast<float>(cols))}; }

Scope::Scope(const ModelSpec& spec, Inventory& inventory, Weights& weights)
    : spec_(&spec), inventory_(&inventory), weights_(&weights) {}

Scope Scope::in(std::string_view name) const {
  Scope inner = *this;
  if (!name.empty()) inner.prefix_ = name_of(name) + ".";
  return inner;
}

Scope Scope::in_layer(std::size_t layer) const {
  Scope inner = in(spec_->layer_scope).in(std::to_string(layer));
  inner.layer_ = layer;
  return inner;
}

std::size_t Scope::hidden() const { return spec_->hidden; }

std::size_t Scope::vocab() const { return spec_->vocab; }

float Scope::output_gain() const { return 1 / std::sqrt(std::max(2.0F, static_cast<float>(spec_->layers.size()))); }

const Matrix& Scope::matrix(std::string_view name, std::size_t rows, std::size_t cols, Matrix::Access access,
                            TensorRole role) const {
  return matrix({std::string(name) + ".weight", {rows, cols}, role, spread_for_products(cols)}, access);
}

const Matrix& Scope::output(std::string_view name, std::size_t cols) const {
  return matrix(
      {std::string(name) + ".weight", {hidden(), cols}, TensorRole::matrix, spread_for_products(cols, output_gain())},
      Matrix::Access::whole);
}

BoundNorm Scope::norm(std::string_view name, std::size_t width, Norm norm, bool signed_noise) const {
  if (name.empty()) return {nullptr, norm};
  Spread noise{norm_noise.mean - norm.offset, norm_noise.deviation};
  if (signed_noise) noise = norm.offset == 0 ? Spread{noise.mean, noise.deviation, true} : Spread{-norm.offset, 1};
  const TensorNeed need{name_of(name) + ".weight", {width}, TensorRole::vector, noise};
  return {&weights_->vector(inventory_->trunk.emplace_back(need), false, norm.offset), norm};
}

const Vector& Scope::bias(std::string_view name, std::size_t rows) const {
  return vector({.name = std::string(name) + ".bias", .shape = {rows}, .noise = bias_noise});
}

const Vector& Scope::factors(std::string_view name, std::size_t count) const {
  return vector({.name = std::string(name), .shape = {count}, .noise = norm_noise});
}

TableNeed Scope::table_rows(std::size_t count, std::size_t width) const {
  const TableNeed before = inventory_->tables;
  inventory_->tables = {before.rows + count, before.values + count * width,
                        before.rows > 0 ? before.first_layer : layer_};
  return before;
}

const Matrix& Scope::matrix(TensorNeed need, Matrix::Access access) const {
  need.name = name_of(need.name);
  const TensorNeed& declared = inventory_->trunk.emplace_back(std::move(need));
  return weights_->matrix(declared.name, declared.shape[0], declared.shape[1], access);
}

const Vector& Scope::vector(TensorNeed need, bool transposed) const {
  need.name = name_of(need.name);
  need.role = TensorRole::vector;
  return weights_->vector(inventory_->trunk.emplace_back(std::move(need)), transposed);
}

void Scope::carry_choice(std::size_t words) const {
  inventory_->scratch.choice_words = std::max(inventory_->scratch.choice_words, words);
}

std::size_t Scope::bank(BankNeed need) const {
  const auto facts = [](const RoutedExperts& experts) {
    return std::tuple(experts.count, experts.top_k, experts.width, experts.intermediate);
  };
  if (!inventory_->banks.empty() && facts(need.experts) != facts(inventory_->experts())) {
    fail(ErrorCode::unsupported, "the experts of layer {} differ from those of earlier layers", layer_);
  }
  need.layer = layer_;
  need.output_gain = output_gain();
  inventory_->banks.push_back(std::move(need));
  return inventory_->banks.size() - 1;
}

}  // namespace waste::model
