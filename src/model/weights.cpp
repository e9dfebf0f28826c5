#include "model/weights.hpp"

#include <functional>
#include <numeric>

namespace waste::model {

const Matrix& Weights::matrix(std::string name, std::size_t rows, std::size_t cols, Matrix::Access access,
                              TensorRole role) {
  const bool tied_head = role == TensorRole::head && !needs_.empty() && needs_.front().name == name;
  if (!tied_head) needs_.push_back({name, {rows, cols}, role});
  return matrices_.emplace_back(Matrix{std::move(name), access, {{.cols = cols}, rows}});
}

const Vector& Weights::vector(TensorNeed need, bool transposed) {
  need.role = TensorRole::vector;
  needs_.push_back(need);
  const std::size_t size = std::accumulate(need.shape.begin(), need.shape.end(), std::size_t{1}, std::multiplies());
  return vectors_.emplace_back(Vector{std::move(need), size, transposed});
}

}  // namespace waste::model
