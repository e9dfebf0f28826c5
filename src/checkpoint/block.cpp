#include "checkpoint/block.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "support/fail.hpp"

namespace waste::checkpoint {
namespace {

using Entry = Tensors::value_type;
using Shape = std::vector<std::size_t>;

const Entry* find_first(const Checkpoint& checkpoint, std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    if (const auto found = checkpoint.tensors().find(name); found != checkpoint.tensors().end()) return &*found;
  }
  return nullptr;
}

const Entry* find_values(const Checkpoint& checkpoint, const std::string& name) {
  return find_first(checkpoint, {name, name + "_packed", name + "_blocks"});
}

/// All of these multiply the values, whatever their name suggests.
const Entry* find_scales(const Checkpoint& checkpoint, const std::string& name) {
  const std::string module = name.substr(0, name.rfind(".weight"));
  // The shards of a table may have one scale between them.
  const std::string table = module.substr(0, module.rfind(".shard_"));
  return find_first(
      checkpoint, {name + "_scale", name + "_scale_inv", name + "_scales", module + ".scale", table + ".weight_scale"});
}

bool holds_exponents(const Tensor& tensor) { return tensor.dtype == "U8" || tensor.dtype == "F8_E8M0"; }

[[noreturn]] void refuse_dtype(const Checkpoint& checkpoint, std::string_view name, const Tensor& tensor) {
  fail(ErrorCode::unsupported,
       "{}: {} is {}; only BF16, F16, F32, FP8 E4M3, MXFP4 and the INT4 that a quantization_config describes can be "
       "converted",
       checkpoint.file_of(tensor), printable(name), printable(tensor.dtype));
}

/// Works out how one tensor stores weights of a known shape.
class BlockFinder {
 public:
  BlockFinder(const Checkpoint& checkpoint, const std::string& name, const Entry& values, const Shape& shape)
      : checkpoint_(checkpoint), name_(name), values_(values), shape_(shape) {
    block_.name = values.first;
    block_.values = &values.second;
    block_.cols = block_.row_length = shape.empty() ? 1 : shape.back();
    block_.matrix_rows = shape.size() < 2 ? 1 : shape[shape.size() - 2];
    block_.rows =
        std::accumulate(shape.begin(), shape.end() - (shape.empty() ? 0 : 1), std::size_t{1}, std::multiplies<>());
    require_columns(1);
  }

  Block find(bool floats_transposed) {
    const std::string& dtype = values_.second.dtype;
    if (float_type(values_.second)) {
      find_floats(floats_transposed && shape_.size() >= 2);
    } else if (dtype == "F8_E4M3" && !floats_transposed) {
      find_fp8();
    } else if (dtype == "I32" && checkpoint_.quantization().method == Quantization::Method::int4) {
      find_int4();
    } else if (dtype == "I64") {
      require_shape(values_, shape_);
      block_.storage = Storage::whole;
    } else if (dtype == "U8" || dtype == "I8") {
      find_mxfp4();
    } else {
      refuse_type(values_);
    }
    return block_;
  }

 private:
  void find_floats(bool transposed) {
    Shape stored = shape_;
    if (transposed) std::swap(stored.back(), stored[stored.size() - 2]);
    require_shape(values_, stored);
    block_.transposed = transposed;
  }

  void find_fp8() {
    const Entry& scales = take_scales(Storage::fp8);
    if (!float_type(scales.second) && !holds_exponents(scales.second)) refuse_type(scales);
    require_shape(values_, shape_);
    const Quantization& stated = checkpoint_.quantization();
    if (stated.method == Quantization::Method::fp8 && stated.group_cols > 0) {
      if (fits_groups(scales.second, stated.group_rows, stated.group_cols)) return;
    }
    // A scale for each matrix, for each row, or for the whole stack.
    if (fits_groups(scales.second, 0, 0) || fits_groups(scales.second, 1, 0)) return;
    if (scales.second.elements() == 1) {
      block_.matrix_rows = block_.group_rows = block_.rows;
      return;
    }
    fail(ErrorCode::bad_file, "{}: {} has the shape [{}], which does not fit weights of [{}] and {}",
         checkpoint_.file_of(scales.second), printable(scales.first), fmt::join(scales.second.shape, ", "),
         fmt::join(shape_, ", "),
         stated.group_cols > 0 ? fmt::format("blocks of {} by {}", stated.group_rows, stated.group_cols)
                               : "a config without a weight_block_size");
  }

  void find_int4() {
    const Entry& scales = take_scales(Storage::int4);
    if (!float_type(scales.second)) refuse_type(scales);
    require_columns(8);
    require_shape(values_, with_columns({block_.cols / 8}));
    const std::size_t stated = checkpoint_.quantization().group_cols;
    block_.group_cols = stated > 0 ? stated : block_.cols;
    require_shape(scales, with_columns({divide_up(block_.cols, block_.group_cols)}));
  }

  void find_mxfp4() {
    const Entry& scales = take_scales(Storage::mxfp4);
    if (!holds_exponents(scales.second)) refuse_type(scales);
    require_columns(mxfp4_group);
    const std::size_t groups = block_.cols / mxfp4_group;
    const bool by_group = values_.first.ends_with("_blocks");
    require_shape(values_, by_group ? with_columns({groups, mxfp4_group / 2}) : with_columns({block_.cols / 2}));
    require_shape(scales, with_columns({groups}));
    block_.group_cols = mxfp4_group;
  }

  const Entry& take_scales(Storage storage) {
    const Entry* scales = find_scales(checkpoint_, name_);
    if (scales == nullptr) {
      fail(ErrorCode::bad_file, "{}: {} is {}, but no tensor holds its scales", checkpoint_.file_of(values_.second),
           printable(values_.first), values_.second.dtype);
    }
    block_.storage = storage;
    block_.scales = &scales->second;
    return *scales;
  }

  /// Takes groups of that size, 0 standing for a whole side, and tells whether `scales` has one for each.
  bool fits_groups(const Tensor& scales, std::size_t rows, std::size_t cols) {
    const std::size_t matrix_rows = shape_.size() < 2 ? 1 : shape_[shape_.size() - 2];
    block_.group_cols = cols > 0 ? cols : block_.cols;
    const std::size_t across = divide_up(block_.cols, block_.group_cols);
    if (across > 1 && (scales.shape.empty() || scales.shape.back() != across)) return false;
    // Where gate and up were quantised apart and then stacked, each half has its own groups.
    const std::size_t most_parts = shape_.size() == 3 && matrix_rows % 2 == 0 ? 2 : 1;
    for (std::size_t parts = 1; parts <= most_parts; ++parts) {
      block_.matrix_rows = matrix_rows / parts;
      block_.group_rows = rows > 0 ? rows : block_.matrix_rows;
      const std::size_t down = block_.rows / block_.matrix_rows * divide_up(block_.matrix_rows, block_.group_rows);
      const bool is_column = across > 1 || down == 1 || scales.shape.size() < shape_.size() || scales.shape.back() == 1;
      if (scales.elements() == down * across && is_column) return true;
    }
    return false;
  }

  Shape with_columns(std::initializer_list<std::size_t> last) const {
    Shape shape(shape_.begin(), shape_.end() - 1);
    for (const std::size_t size : last) shape.push_back(size);
    return shape;
  }

  void require_columns(std::size_t unit) const {
    if (block_.weights() > 0 && block_.cols % unit == 0) return;
    fail(ErrorCode::bad_file, "{}: {} cannot have {} rows of {} weights", checkpoint_.source().name(), name_,
         block_.rows, block_.cols);
  }

  void require_shape(const Entry& entry, const Shape& shape) const {
    if (entry.second.shape == shape) return;
    fail(ErrorCode::bad_file, "{}: {} has the shape [{}] but the config calls for [{}]",
         checkpoint_.file_of(entry.second), entry.first, fmt::join(entry.second.shape, ", "), fmt::join(shape, ", "));
  }

  [[noreturn]] void refuse_type(const Entry& entry) const { refuse_dtype(checkpoint_, entry.first, entry.second); }

  const Checkpoint& checkpoint_;
  const std::string& name_;
  const Entry& values_;
  const Shape& shape_;
  Block block_;
};

}  // namespace

std::size_t Block::scale_row(std::size_t row) const {
  const std::size_t at = tensor_row(row);
  return at / matrix_rows * divide_up(matrix_rows, group_rows) + at % matrix_rows / group_rows;
}

Block Block::band(std::size_t first, std::size_t count) const {
  Block part = *this;
  part.first_row = tensor_row(first);
  part.rows = count;
  return part;
}

std::optional<kernels::NumberType> float_type(const Tensor& tensor) {
  if (tensor.dtype == "BF16") return kernels::NumberType::bf16;
  if (tensor.dtype == "F16") return kernels::NumberType::f16;
  if (tensor.dtype == "F32") return kernels::NumberType::f32;
  return std::nullopt;
}

bool has_block(const Checkpoint& checkpoint, const std::string& name) {
  return find_values(checkpoint, name) != nullptr;
}

Block find_block(const Checkpoint& checkpoint, const std::string& name, const std::vector<std::size_t>& shape,
                 bool floats_transposed) {
  const Entry* values = find_values(checkpoint, name);
  if (values == nullptr) {
    fail(ErrorCode::bad_file, "{} lacks the tensor {}, which its config calls for", checkpoint.source().name(), name);
  }
  return BlockFinder(checkpoint, name, *values, shape).find(floats_transposed);
}

void require_weights(const Checkpoint& checkpoint, const Block& block) {
  if (block.storage == Storage::whole) refuse_dtype(checkpoint, block.name, *block.values);
}

bool is_quantizer_note(const Checkpoint& checkpoint, std::string_view name) {
  constexpr std::array<std::string_view, 5> endings{".weight_shape", ".input_scale", "activation_scale", ".k_scale",
                                                    ".v_scale"};
  return checkpoint.quantization().method != Quantization::Method::none &&
         std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

}  // namespace waste::checkpoint
