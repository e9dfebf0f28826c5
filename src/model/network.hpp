#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "model/inventory.hpp"
#include "model/residual.hpp"
#include "model/spec.hpp"
#include "model/step.hpp"
#include "model/weights.hpp"

namespace waste::model {

/// A spec's parts as blocks with typed weights. Building one reads nothing; binding weights() to a container and
/// loading them makes it runnable, and from then on it is immutable. Sequences own the state, and passes the scratch.
class Network {
 public:
  explicit Network(ModelSpec spec);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  const ModelSpec& spec() const { return spec_; }
  const Inventory& inventory() const { return inventory_; }
  Weights& weights() { return weights_; }
  const Weights& weights() const { return weights_; }

  const Matrix& embedding() const { return *embedding_; }
  const Residual& residual() const { return *residual_; }
  const std::vector<std::vector<Sublayer>>& layers() const { return layers_; }
  /// The sublayer whose experts are that bank's.
  const Sublayer& mixture(std::size_t bank) const { return *mixtures_[bank]; }
  const BoundNorm& final_norm() const { return final_norm_; }
  const Matrix& head() const { return *head_; }

  /// The Inventory::tables.rows rows whose values, one after another, a position needs in Streams::looked_up().
  /// `tokens` end with its own, and begin with the sequence's first unless there are most_looked_at_tokens.
  void look_up(std::span<const Token> tokens, std::span<TableRow> rows) const;

  /// Brings the recurrent state up to all that State::commit() kept, on the calling thread.
  void settle(const kernels::FloatKernels& floats, State& state) const;

 private:
  void declare_layer(const Scope& scope, std::size_t first_index);
  void declare_head(const Scope& scope);

  ModelSpec spec_;
  Inventory inventory_;
  Weights weights_;
  const Matrix* embedding_ = nullptr;
  std::unique_ptr<Residual> residual_;
  std::vector<std::vector<Sublayer>> layers_;
  std::vector<const Sublayer*> mixtures_;
  BoundNorm final_norm_;
  const Matrix* head_ = nullptr;
};

}  // namespace waste::model
