#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "model/inventory.hpp"
#include "model/parts/norm.hpp"
#include "model/weights.hpp"

namespace waste::model {

/// Where a part declares what it needs. Each tensor goes into the inventory under the scope's name, and the part gets
/// a view that loading will fill. Tensors lie in trunk.bin in the order declared, and matrices are streamed in it.
class Scope {
 public:
  Scope(const ModelSpec& spec, Inventory& inventory, Weights& weights);

  /// Names in it begin with `name` and a dot, unless `name` is empty.
  Scope in(std::string_view name) const;
  Scope in_layer(std::size_t layer) const;

  std::size_t hidden() const;
  std::size_t vocab() const;
  std::size_t layer() const { return layer_; }
  std::string name_of(std::string_view name) const { return prefix_ + std::string(name); }

  /// These three add ".weight" to the name.
  const Matrix& matrix(std::string_view name, std::size_t rows, std::size_t cols,
                       Matrix::Access access = Matrix::Access::whole, TensorRole role = TensorRole::matrix) const;
  /// A matrix whose product is added to the residual stream.
  const Matrix& output(std::string_view name, std::size_t cols) const;
  /// Without a name it has no weight.
  BoundNorm norm(std::string_view name, std::size_t width, Norm norm, bool signed_noise = false) const;
  /// That of the matrix `name`.
  const Vector& bias(std::string_view name, std::size_t rows) const;
  /// Learned factors near 1, under exactly that name.
  const Vector& factors(std::string_view name, std::size_t count) const;

  const Matrix& matrix(TensorNeed need, Matrix::Access access) const;
  const Vector& vector(TensorNeed need, bool transposed = false) const;
  /// Each position reads `count` table rows of `width` values for this part. Returns what earlier parts read.
  TableNeed table_rows(std::size_t count, std::size_t width) const;

  StateShape& state() const { return inventory_->state; }
  /// Makes Position::choice at least so long.
  void carry_choice(std::size_t words) const;
  /// Returns the bank's number. Throws if its experts differ from an earlier bank's.
  std::size_t bank(BankNeed need) const;

 private:
  /// Of the noise in what is added to the residual stream, so that all the layers together add about 1.
  float output_gain() const;

  const ModelSpec* spec_;
  Inventory* inventory_;
  Weights* weights_;
  std::string prefix_;
  std::size_t layer_ = 0;
};

inline constexpr Spread norm_noise{1, 0.15F};
inline constexpr Spread bias_noise{0, 0.1F};
/// Noise whose products with inputs of size 1 have size `gain`.
Spread spread_for_products(std::size_t cols, float gain = 1);

}  // namespace waste::model
