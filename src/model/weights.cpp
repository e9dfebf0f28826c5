#include "model/weights.hpp"

#include <functional>
#include <numeric>

namespace waste::model {

const Matrix& Weights::matrix(std::string name, std::size_t rows, std::size_t cols, Matrix::Access access) {
  return matrices_.emplace_back(Matrix{std::move(name), access, {{.cols = cols}, rows}});
}

const Vector& Weights::vector(TensorNeed need, bool transposed, float offset) {
  const std::size_t size = std::accumulate(need.shape.begin(), need.shape.end(), std::size_t{1}, std::multiplies());
  return vectors_.emplace_back(Vector{std::move(need), size, transposed, offset});
}

}  // namespace waste::model
