#include "checkpoint/fetched_blocks.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <future>
#include <utility>

#include "kernels/numbers/finite.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::checkpoint {
namespace {

using kernels::NumberType;

/// Large enough to stay far below the hub's limit on requests, small enough to share among connections.
constexpr std::uint64_t request_bytes = 32 * mib;

bool has_nibbles(const Block& block) { return block.storage == Storage::int4 || block.storage == Storage::mxfp4; }

/// Of a block without nibbles.
NumberType code_type(const Block& block) { return float_type(*block.values).value_or(NumberType::fp8); }

std::uint64_t code_bytes(const Block& block, std::uint64_t weights) {
  if (block.storage == Storage::whole) return weights * sizeof(std::int64_t);
  return has_nibbles(block) ? weights / 2 : weights * kernels::number_bytes(code_type(block));
}

std::uint64_t scale_row_bytes(const Block& block) {
  return divide_up(block.row_length, block.group_cols) * element_bytes(block.scales->dtype);
}

/// Where the matrix that holds a transposed block has the block's first column, in weights.
std::uint64_t transposed_start(const Block& block) {
  return (std::uint64_t{block.first_row / block.matrix_rows} * block.row_length + block.first_column) *
         block.matrix_rows;
}

/// Without a type the scales are exponents, of which NaN's gives infinity.
float read_scale(std::optional<NumberType> type, const std::byte* scales, std::size_t index) {
  return type ? kernels::load_number(*type, scales, index)
              : std::ldexp(1.0F, std::to_integer<int>(scales[index]) - 127);
}

template <NumberType type>
void widen_numbers(const std::byte* codes, std::span<float> out) {
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = kernels::load_number(type, codes, i);
}

/// The weights before their scales.
void widen_codes(const Block& block, const std::byte* codes, std::span<float> out) {
  if (block.storage == Storage::whole) {
    for (std::size_t i = 0; i < out.size(); ++i) {
      std::int64_t number = 0;
      std::memcpy(&number, codes + i * sizeof number, sizeof number);
      out[i] = static_cast<float>(number);
    }
    return;
  }
  if (has_nibbles(block)) {
    static constexpr std::array<float, 16> e2m1{0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0F, -0.5, -1, -1.5, -2, -3, -4, -6};
    static constexpr std::array<float, 16> levels{-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
    const std::array<float, 16>& values = block.storage == Storage::int4 ? levels : e2m1;
    for (std::size_t i = 0; i < out.size(); ++i)
      out[i] = values[std::to_integer<unsigned>(codes[i / 2]) >> (i % 2 * 4) & 15U];
    return;
  }
  switch (code_type(block)) {
    case NumberType::f32:
      return widen_numbers<NumberType::f32>(codes, out);
    case NumberType::f16:
      return widen_numbers<NumberType::f16>(codes, out);
    case NumberType::bf16:
      return widen_numbers<NumberType::bf16>(codes, out);
    case NumberType::fp8:
      return widen_numbers<NumberType::fp8>(codes, out);
  }
}

void apply_scales(const Block& block, const std::byte* scales, std::span<float> weights) {
  const std::optional<NumberType> type = float_type(*block.scales);
  for (std::size_t group = block.first_column / block.group_cols, col = 0; col < weights.size(); ++group) {
    const float scale = read_scale(type, scales, group);
    const std::size_t end = std::min(weights.size(), (group + 1) * block.group_cols - block.first_column);
    for (; col < end; ++col) weights[col] *= scale;
  }
}

template <std::size_t bytes>
void gather(const std::byte* first, std::size_t stride, std::span<std::byte> out) {
  for (std::size_t i = 0; i < out.size() / bytes; ++i) std::copy_n(first + i * stride * bytes, bytes, &out[i * bytes]);
}

}  // namespace

std::vector<FetchedBlocks::Run> FetchedBlocks::merge_runs(std::span<const Block> blocks) {
  std::vector<Run> wanted;
  for (const Block& block : blocks) {
    const auto want = [&](const Tensor& tensor, std::uint64_t begin, std::uint64_t end) {
      wanted.push_back({tensor.shard, tensor.offset + begin, end - begin});
    };
    const std::size_t last = block.rows - 1;
    if (block.transposed) {
      const std::uint64_t start = transposed_start(block);
      want(*block.values, code_bytes(block, start), code_bytes(block, start + block.cols * block.matrix_rows));
    } else {
      const std::uint64_t row_bytes = code_bytes(block, block.row_length);
      want(*block.values, block.first_row * row_bytes, (block.tensor_row(last) + 1) * row_bytes);
    }
    if (block.scales == nullptr) continue;
    want(*block.scales, block.scale_row(0) * scale_row_bytes(block),
         (block.scale_row(last) + 1) * scale_row_bytes(block));
  }
  std::ranges::sort(wanted, {}, [](const Run& run) { return std::pair(run.shard, run.offset); });

  std::vector<Run> runs;
  for (Run run : wanted) {
    Run* last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->shard == run.shard && run.offset <= last->offset + last->bytes) {
      last->bytes = std::max(last->bytes, run.offset + run.bytes - last->offset);
    } else {
      run.held_at = last == nullptr ? 0 : last->held_at + last->bytes;
      runs.push_back(run);
    }
  }
  return runs;
}

std::uint64_t FetchedBlocks::size_of(std::span<const Block> blocks) {
  const auto runs = merge_runs(blocks);
  return runs.empty() ? 0 : runs.back().held_at + runs.back().bytes;
}

void FetchedBlocks::fetch(std::span<const Block> blocks) {
  runs_ = merge_runs(blocks);
  grow(buffer_, size_of(blocks));
  read_runs();
}

void FetchedBlocks::read_runs() {
  std::vector<Run> requests;
  for (const Run& run : runs_) {
    for (std::uint64_t at = 0; at < run.bytes; at += request_bytes) {
      requests.push_back({run.shard, run.offset + at, std::min(request_bytes, run.bytes - at), run.held_at + at});
    }
  }
  const Source& source = checkpoint_.source();
  std::atomic<std::size_t> next = 0;
  const auto read_some = [&] {
    for (std::size_t i = next++; i < requests.size(); i = next++) {
      const Run& run = requests[i];
      source.read(checkpoint_.shards()[run.shard].file, run.offset, std::span(buffer_).subspan(run.held_at, run.bytes));
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t i = 1; i < std::min(source.connections(), requests.size()); ++i) {
    others.push_back(std::async(std::launch::async, read_some));
  }
  read_some();
  for (auto& other : others) other.get();
}

std::uint32_t FetchedBlocks::checksum(std::size_t shard, std::uint32_t before) const {
  for (const Run& run : runs_) {
    if (run.shard == shard) before = crc32(std::span(buffer_).subspan(run.held_at, run.bytes), before);
  }
  return before;
}

const std::byte* FetchedBlocks::held(const Tensor& tensor, std::uint64_t offset) const {
  offset += tensor.offset;
  const auto after = std::ranges::upper_bound(runs_, std::pair(tensor.shard, offset), {},
                                              [](const Run& run) { return std::pair(run.shard, run.offset); });
  const Run& run = *std::prev(after);
  return buffer_.data() + run.held_at + (offset - run.offset);
}

std::span<const std::byte> FetchedBlocks::row_codes(const Block& block, std::size_t row,
                                                    std::vector<std::byte>& spare) const {
  const std::size_t bytes = code_bytes(block, block.cols);
  if (!block.transposed) {
    const std::uint64_t first = std::uint64_t{block.tensor_row(row)} * block.row_length + block.first_column;
    return {held(*block.values, code_bytes(block, first)), bytes};
  }
  const std::uint64_t first = transposed_start(block) + block.tensor_row(row) % block.matrix_rows;
  spare.resize(bytes);
  (code_type(block) == NumberType::f32 ? gather<4> : gather<2>)(held(*block.values, code_bytes(block, first)),
                                                                block.matrix_rows, spare);
  return spare;
}

const std::byte* FetchedBlocks::row_scales(const Block& block, std::size_t row) const {
  return held(*block.scales, block.scale_row(row) * scale_row_bytes(block));
}

void FetchedBlocks::refuse_row(const Block& block, std::size_t row) const {
  fail(ErrorCode::bad_file, "{}: {} holds a NaN or infinite weight in {} {}", checkpoint_.file_of(*block.values),
       printable(block.name), block.transposed ? "column" : "row", block.tensor_row(row));
}

void FetchedBlocks::widen(const Block& block, std::span<float> out) const {
  std::vector<std::byte> spare;
  for (std::size_t row = 0; row < block.rows; ++row) {
    const auto weights = out.subspan(row * block.cols, block.cols);
    widen_codes(block, row_codes(block, row, spare).data(), weights);
    if (block.scales != nullptr) apply_scales(block, row_scales(block, row), weights);
    if (!kernels::all_finite(NumberType::f32, std::as_bytes(weights))) refuse_row(block, row);
  }
}

void FetchedBlocks::copy(const Block& block, const ScaleLayout& layout, std::span<std::byte> codes,
                         std::span<std::byte> scales) const {
  std::vector<std::byte> spare;
  for (std::size_t row = 0; row < block.rows; ++row) {
    const auto published = row_codes(block, row, spare);
    if (!has_nibbles(block) && !kernels::all_finite(code_type(block), published)) refuse_row(block, row);
    std::ranges::copy(published, &codes[row * published.size()]);
    if (block.storage != Storage::mxfp4) continue;
    const std::span exponents(row_scales(block, row) + block.first_column / mxfp4_group, block.cols / mxfp4_group);
    if (kernels::any_has_bits<std::uint8_t>(exponents, 0xFF)) refuse_row(block, row);
    std::ranges::copy(exponents, &scales[row * exponents.size()]);
  }
  if (block.storage == Storage::fp8 || block.storage == Storage::int4) copy_scales(block, layout, scales);
}

void FetchedBlocks::copy_scales(const Block& block, const ScaleLayout& layout, std::span<std::byte> out) const {
  const std::optional<NumberType> type = float_type(*block.scales);
  std::size_t index = 0;
  for (std::size_t row = 0; row < block.rows; row += layout.group_rows) {
    const std::byte* published = row_scales(block, row);
    for (std::size_t col = 0; col < block.cols; col += layout.group_cols) {
      const float scale = read_scale(type, published, (block.first_column + col) / block.group_cols);
      if (!std::isfinite(scale)) refuse_row(block, row);
      kernels::store_number(layout.type, scale, out.data(), index++);
    }
  }
}

}  // namespace waste::checkpoint
