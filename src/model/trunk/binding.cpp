#include "model/trunk/binding.hpp"

#include <fmt/ranges.h>

#include <string>

#include "support/fail.hpp"

namespace waste::model {

TrunkBinding::TrunkBinding(Weights& weights, const container::Manifest& manifest, std::string_view prefix,
                           std::string_view source) {
  const auto find = [&](const std::string& name) -> const container::TrunkTensor& {
    const container::TrunkTensor* tensor = manifest.find_tensor(std::string(prefix) + name);
    if (tensor == nullptr) fail(ErrorCode::bad_file, "{} lacks the tensor {}{}", source, prefix, name);
    return *tensor;
  };
  const auto refuse = [&](const container::TrunkTensor& tensor, const std::vector<std::size_t>& shape) {
    fail(ErrorCode::bad_file, "{}: {} has shape {} but the config calls for {}", source, tensor.name, tensor.shape,
         shape);
  };

  const auto require_unrotated = [&](const container::TrunkTensor& tensor) {
    if (tensor.row.rotated) fail(ErrorCode::bad_file, "{}: {} cannot have a rotated input", source, tensor.name);
  };

  for (Matrix& matrix : weights.matrices()) {
    const container::TrunkTensor& tensor = find(matrix.name);
    if (const std::vector shape{matrix.rows(), matrix.cols()}; tensor.shape != shape) refuse(tensor, shape);
    if (matrix.access != Matrix::Access::whole) require_unrotated(tensor);
    matrix.stored.row = tensor.row;
    matrices.push_back({&matrix, &tensor});
  }
  for (Vector& vector : weights.vectors()) {
    const container::TrunkTensor& tensor = find(vector.need.name);
    // Padding is bounded because the whole tensor is read.
    const std::size_t most = vector.need.may_be_longer ? 2 * vector.size + mib : vector.size;
    if (tensor.elements() < vector.size || tensor.elements() > most) refuse(tensor, vector.need.shape);
    require_unrotated(tensor);
    vectors.push_back({&vector, &tensor});
  }
}

}  // namespace waste::model
