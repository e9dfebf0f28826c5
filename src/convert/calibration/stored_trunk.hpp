#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <vector>

#include "container/manifest.hpp"
#include "io/file.hpp"
#include "model/compute.hpp"
#include "model/trunk/binding.hpp"

namespace waste::convert {

/// A model's weights, served from the trunk.bin of an unfinished container with little memory. The vectors must all
/// have been written; the matrices are read each time that they are used.
class StoredTrunk {
 public:
  /// Binds `weights`, and loads their vectors.
  StoredTrunk(model::Weights& weights, const container::Manifest& manifest, const std::filesystem::path& directory);

  const container::TrunkTensor& tensor_of(const model::Matrix& matrix) const { return *bound_.at(&matrix).tensor; }

  void read_row(const model::Matrix& matrix, std::size_t row, std::span<float> out);
  void multiply(model::Compute& compute, kernels::ConstRows x, const model::Product& product);
  /// Keeps one matrix in memory, in place of the last. Unless it `is_written`, it holds zeros.
  void make_resident(const model::Matrix& matrix, bool is_written);

 private:
  kernels::TrunkMatrix read(const container::TrunkTensor& tensor, std::size_t first_row, std::size_t rows,
                            std::vector<std::byte>& buffer) const;

  io::File file_;
  std::map<const model::Matrix*, model::Bound<model::Matrix>> bound_;
  std::vector<std::vector<float>> vectors_;
  std::vector<std::byte> band_;
  std::vector<std::byte> resident_;
};

}  // namespace waste::convert
