#include "convert/expert_blocks.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <optional>

#include "container/manifest.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

using checkpoint::Block;
using checkpoint::Storage;
using kernels::ExpertFormat;

/// The first of the alternatives that the checkpoint holds; failing that the usual one, for an error to name.
const model::View& held_view(const checkpoint::Checkpoint& checkpoint, const std::string& prefix,
                             const model::Source& source) {
  const auto held = std::ranges::find_if(source, [&](const model::View& view) {
    return checkpoint::has_block(checkpoint, prefix + view.of_expert(0).name);
  });
  return held != source.end() ? *held : source.front();
}

/// Its groups are the largest that cross none of the checkpoint's, and 0 on a side where any size will do.
ExpertFormat format_of(const Block& block) {
  const auto type = [](const checkpoint::Tensor& tensor) {
    return checkpoint::float_type(tensor).value_or(kernels::NumberType::f32);
  };
  if (block.storage == Storage::floats) return ExpertFormat::floats(type(*block.values));
  if (block.storage == Storage::mxfp4) return ExpertFormat::mxfp4();
  const bool one_across = block.first_column % block.group_cols + block.cols <= block.group_cols;
  const std::size_t cols = one_across ? 0 : std::gcd(block.group_cols, block.first_column);
  if (block.storage == Storage::int4) return ExpertFormat::int4(cols, type(*block.scales));
  if (block.scale_row(0) == block.scale_row(block.rows - 1)) return ExpertFormat::fp8(0, cols);
  return ExpertFormat::fp8(block.row_step > 1 ? 1 : std::gcd(block.group_rows, block.first_row % block.matrix_rows),
                           cols);
}

std::string storage_label(const ExpertFormat& format) {
  std::string label = container::format_label(format);
  if (format.encoding == kernels::ExpertEncoding::int4) {
    label += fmt::format("/{}", container::format_label(ExpertFormat::floats(format.scale_type)));
  }
  std::ranges::transform(label, label.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  return label;
}

}  // namespace

std::vector<Block> find_expert_blocks(const checkpoint::Checkpoint& checkpoint, const std::string& prefix,
                                      const model::BankNeed& bank) {
  std::vector<Block> blocks;
  for (std::size_t expert = 0; expert < bank.experts.count; ++expert) {
    for (std::size_t kind = 0; kind < container::matrix_kinds; ++kind) {
      const model::View view = held_view(checkpoint, prefix, bank.sources[kind]).of_expert(expert);
      const bool is_down = kind + 1 == container::matrix_kinds;
      Block block = checkpoint::find_block(checkpoint, prefix + view.name, view.shape, view.floats_transposed)
                        .band(view.first_row, is_down ? bank.experts.width : bank.experts.intermediate);
      checkpoint::require_weights(checkpoint, block);
      block.row_step = view.row_step;
      block.first_column = view.first_column;
      block.cols = is_down ? bank.experts.intermediate : bank.experts.width;
      blocks.push_back(block);
    }
  }
  return blocks;
}

ExpertFormat published_format(const checkpoint::Checkpoint& checkpoint, const std::string& prefix,
                              const model::Inventory& inventory) {
  std::optional<ExpertFormat> first;
  std::size_t rows = container::band_rows;
  std::size_t cols = 0;
  for (const model::BankNeed& bank : inventory.banks) {
    for (const Block& block : find_expert_blocks(checkpoint, prefix, bank)) {
      const ExpertFormat format = format_of(block);
      if (!first) first = format;
      rows = std::gcd(rows, format.group_rows);
      cols = std::gcd(cols, format.group_cols);
    }
  }
  const ExpertFormat format = first.value_or(ExpertFormat::floats(kernels::NumberType::bf16));
  if (!format.has_groups()) return format;
  if (cols == 0) cols = container::max_expert_dimension;
  return format.encoding == kernels::ExpertEncoding::fp8 ? ExpertFormat::fp8(rows, cols)
                                                         : ExpertFormat::int4(cols, format.scale_type);
}

void require_kept(const ExpertFormat& format, const checkpoint::Checkpoint& checkpoint, const Block& block) {
  const ExpertFormat own = format_of(block);
  if (own.encoding != format.encoding || own.scale_type != format.scale_type) {
    fail(ErrorCode::unsupported,
         "{}: {} is {}, and this container only keeps experts that are published as {}; --format nibble takes any",
         checkpoint.file_of(*block.values), block.name, storage_label(own), storage_label(format));
  }
  if (format.has_groups() && (own.group_rows % format.group_rows != 0 || own.group_cols % format.group_cols != 0)) {
    fail(ErrorCode::unsupported, "{}: the scales of {} do not cover groups of {} by {}",
         checkpoint.file_of(*block.values), block.name, format.group_rows, format.group_cols);
  }
}

}  // namespace waste::convert
