#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/safetensors.hpp"
#include "checkpoint/source.hpp"
#include "support/quantization.hpp"

namespace waste::checkpoint {

struct Shard {
  std::string file;
  FileInfo info;
  std::uint64_t opening_bytes = 0;  ///< how much of its start the constructor read
};

/// Where every tensor of a sharded or single-file checkpoint is. Holds no weights.
class Checkpoint {
 public:
  /// Reads all headers, so that a missing or short shard is named now. `source` must outlive this.
  explicit Checkpoint(const Source& source, Quantization quantization = {});
  /// Each tensor goes by the name that `rename` makes of its own. Throws if two would have the same.
  Checkpoint(const Source& source, Quantization quantization,
             const std::function<std::string(std::string_view)>& rename);

  /// Replaces each tensor whose name has that ending by equal parts of its first dimension, with the endings `parts`.
  void split(std::string_view ending, const std::vector<std::string>& parts);

  const Source& source() const { return source_; }
  const Quantization& quantization() const { return quantization_; }
  const std::vector<Shard>& shards() const { return shards_; }
  const Tensors& tensors() const { return tensors_; }

  /// Null if there is none.
  const Tensor* find(std::string_view name) const;
  /// The tensor's file, as messages name it.
  std::string file_of(const Tensor& tensor) const { return source_.name_of(shards_[tensor.shard].file); }

 private:
  Tensors add_shard(const std::string& file, const FileInfo& info);

  const Source& source_;
  Quantization quantization_;
  std::vector<Shard> shards_;
  Tensors tensors_;
};

}  // namespace waste::checkpoint
