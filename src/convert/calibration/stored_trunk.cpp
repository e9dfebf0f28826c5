#include "convert/calibration/stored_trunk.hpp"

#include <algorithm>

#include "model/trunk/loading.hpp"

namespace waste::convert {

StoredTrunk::StoredTrunk(model::Weights& weights, const container::Manifest& manifest,
                         const std::filesystem::path& directory)
    : file_(directory / container::trunk_file) {
  const model::TrunkBinding binding(weights, manifest, manifest.prefix, container::manifest_file);
  for (const auto& matrix : binding.matrices) bound_[matrix.weight] = matrix;
  vectors_.reserve(binding.vectors.size());
  for (const auto& [vector, tensor] : binding.vectors) {
    model::decode_vector(read(*tensor, 0, tensor->rows, band_), *vector, vectors_.emplace_back(vector->size));
    vector->values = vectors_.back();
  }
}

kernels::TrunkMatrix StoredTrunk::read(const container::TrunkTensor& tensor, std::size_t first_row, std::size_t rows,
                                       std::vector<std::byte>& buffer) const {
  const kernels::RowFormat& row = tensor.row;
  buffer.resize(rows * (row.code_bytes() + row.scale_bytes()));
  const auto codes = std::span(buffer).first(rows * row.code_bytes());
  const auto scales = std::span(buffer).subspan(codes.size());
  file_.read(tensor.code_offset + first_row * row.code_bytes(), codes);
  if (!scales.empty()) file_.read(tensor.scale_offset + first_row * row.scale_bytes(), scales);
  return {row, rows, codes.data(), scales.data()};
}

void StoredTrunk::read_row(const model::Matrix& matrix, std::size_t row, std::span<float> out) {
  model::dequantise(read(tensor_of(matrix), row, 1, band_), out);
}

void StoredTrunk::multiply(model::Compute& compute, kernels::ConstRows x, const model::Product& product) {
  constexpr std::size_t band_bytes = 32 * mib;
  const container::TrunkTensor& tensor = tensor_of(product.matrix);
  const std::size_t most = round_up(divide_up(band_bytes, tensor.row.code_bytes()), kernels::TrunkKernels::row_tile);
  for (std::size_t row = 0; row < tensor.rows; row += most) {
    const model::Matrix band{.stored = read(tensor, row, std::min(most, tensor.rows - row), band_)};
    compute.multiply(x, {{band, product.y.columns(row, band.rows())}});
  }
}

void StoredTrunk::make_resident(const model::Matrix& matrix, bool is_written) {
  const auto [weight, tensor] = bound_.at(&matrix);
  if (is_written) {
    weight->stored = read(*tensor, 0, tensor->rows, resident_);
    return;
  }
  resident_.assign(tensor->code_bytes(), std::byte{0});
  weight->stored.codes = weight->stored.scales = resident_.data();
}

}  // namespace waste::convert
