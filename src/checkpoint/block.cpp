#include "checkpoint/block.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <future>
#include <utility>

#include "kernels/half.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::checkpoint {
namespace {

/// Large enough to stay far below the hub's limit on requests, small enough to share among connections.
constexpr std::uint64_t request_bytes = 32 * mib;
constexpr std::byte nan_exponent{255};

/// The size of `weights` consecutive weights in one of a block's tensors.
std::uint64_t bytes_of(const Block& block, const Tensor& tensor, std::uint64_t weights) {
  if (block.exponents == nullptr) return weights * element_bytes(tensor.dtype);
  return weights / (&tensor == block.exponents ? mxfp4_group : 2);
}

const Tensors::value_type& require_tensor(const Checkpoint& checkpoint, const std::string& name,
                                          const std::vector<std::size_t>& shape, bool packed) {
  const auto found = checkpoint.tensors().find(name);
  if (found == checkpoint.tensors().end()) {
    fail(ErrorCode::bad_file, "{} lacks the tensor {}, which its config calls for", checkpoint.source().name(), name);
  }
  const Tensor& tensor = found->second;
  if (packed ? tensor.dtype != "U8" : element_bytes(tensor.dtype) < 2) {
    fail(ErrorCode::unsupported, "{}: {} is {}; only BF16, F16, F32 and MXFP4 weights can be converted",
         checkpoint.file_of(tensor), printable(name), printable(tensor.dtype));
  }
  if (tensor.shape != shape) {
    fail(ErrorCode::bad_file, "{}: {} has the shape [{}] but the config calls for [{}]", checkpoint.file_of(tensor),
         name, fmt::join(tensor.shape, ", "), fmt::join(shape, ", "));
  }
  return *found;
}

void widen_floats(std::string_view dtype, const std::byte* in, std::span<float> out) {
  if (dtype == "F32") {
    std::memcpy(out.data(), in, out.size_bytes());
  } else if (dtype == "F16") {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = kernels::load_half(in, i);
  } else {
    for (std::size_t i = 0; i < out.size(); ++i) {
      std::uint16_t high = 0;
      std::memcpy(&high, in + 2 * i, 2);
      out[i] = std::bit_cast<float>(std::uint32_t{high} << 16);
    }
  }
}

void widen_mxfp4(const std::byte* codes, const std::byte* exponents, std::span<float> out) {
  constexpr std::array<float, 16> values{0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0F, -0.5, -1, -1.5, -2, -3, -4, -6};
  for (std::size_t first = 0; first < out.size(); first += mxfp4_group) {
    // The NaN exponent gives infinity here, which the caller refuses alike.
    const float scale = std::ldexp(1.0F, std::to_integer<int>(exponents[first / mxfp4_group]) - 127);
    for (std::size_t c = first; c < first + mxfp4_group; c += 2) {
      const auto pair = std::to_integer<unsigned>(codes[c / 2]);
      out[c] = values[pair & 15] * scale;
      out[c + 1] = values[pair >> 4] * scale;
    }
  }
}

bool all_finite(std::span<const float> weights) {
  constexpr std::uint32_t exponent_bits = 0x7F800000;
  std::uint32_t found = 0;
  for (const float w : weights) found |= (std::bit_cast<std::uint32_t>(w) & exponent_bits) == exponent_bits ? 1 : 0;
  return found == 0;
}

}  // namespace

Block Block::band(std::size_t first, std::size_t count) const {
  Block part = *this;
  part.first_row += first;
  part.rows = count;
  return part;
}

bool has_block(const Checkpoint& checkpoint, const std::string& name) {
  return checkpoint.find(name) != nullptr || checkpoint.find(name + "_packed") != nullptr;
}

Block find_block(const Checkpoint& checkpoint, const std::string& name, const std::vector<std::size_t>& shape) {
  const std::size_t cols = shape.empty() ? 1 : shape.back();
  const bool packed = checkpoint.find(name) == nullptr && checkpoint.find(name + "_packed") != nullptr;
  if (cols == 0 || (packed && cols % mxfp4_group != 0)) {
    fail(ErrorCode::bad_file, "{}: {} cannot have rows of {} weights", checkpoint.source().name(), name, cols);
  }
  const auto with_cols = [&](std::size_t last) {
    auto narrow = shape;
    narrow.back() = last;
    return narrow;
  };
  const auto& [held_name, values] = packed ? require_tensor(checkpoint, name + "_packed", with_cols(cols / 2), true)
                                           : require_tensor(checkpoint, name, shape, false);
  Block block{.name = held_name, .values = &values, .row_length = cols, .cols = cols};
  block.rows = values.elements() / (packed ? cols / 2 : cols);
  if (packed)
    block.exponents = &require_tensor(checkpoint, name + "_scale", with_cols(cols / mxfp4_group), true).second;
  return block;
}

std::vector<FetchedBlocks::Run> FetchedBlocks::merge_runs(std::span<const Block> blocks) {
  std::vector<Run> wanted;
  for (const Block& block : blocks) {
    for (const Tensor* tensor : {block.values, block.exponents}) {
      if (tensor == nullptr) continue;
      const std::uint64_t row_bytes = bytes_of(block, *tensor, block.row_length);
      wanted.push_back({tensor->shard, tensor->offset + block.first_row * row_bytes, block.rows * row_bytes});
    }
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

const std::byte* FetchedBlocks::row_start(const Block& block, const Tensor& tensor, std::size_t row) const {
  const std::uint64_t weight = std::uint64_t{block.first_row + row} * block.row_length + block.first_column;
  const std::uint64_t offset = tensor.offset + bytes_of(block, tensor, weight);
  const auto after = std::ranges::upper_bound(runs_, std::pair(tensor.shard, offset), {},
                                              [](const Run& run) { return std::pair(run.shard, run.offset); });
  const Run& run = *std::prev(after);
  return buffer_.data() + run.held_at + (offset - run.offset);
}

void FetchedBlocks::refuse_row(const Block& block, std::size_t row) const {
  fail(ErrorCode::bad_file, "{}: {} holds a NaN or infinite weight in row {}", checkpoint_.file_of(*block.values),
       printable(block.name), block.first_row + row);
}

void FetchedBlocks::widen(const Block& block, std::span<float> out) const {
  for (std::size_t row = 0; row < block.rows; ++row) {
    const auto weights = out.subspan(row * block.cols, block.cols);
    if (block.exponents == nullptr) {
      widen_floats(block.values->dtype, row_start(block, *block.values, row), weights);
    } else {
      widen_mxfp4(row_start(block, *block.values, row), row_start(block, *block.exponents, row), weights);
    }
    if (!all_finite(weights)) refuse_row(block, row);
  }
}

void FetchedBlocks::copy_mxfp4(const Block& block, std::span<std::byte> codes, std::span<std::byte> exponents) const {
  const std::size_t groups = block.cols / mxfp4_group;
  for (std::size_t row = 0; row < block.rows; ++row) {
    const std::span row_exponents(row_start(block, *block.exponents, row), groups);
    if (std::ranges::find(row_exponents, nan_exponent) != row_exponents.end()) refuse_row(block, row);
    std::ranges::copy(row_exponents, &exponents[row * groups]);
    std::copy_n(row_start(block, *block.values, row), block.cols / 2, &codes[row * block.cols / 2]);
  }
}

}  // namespace waste::checkpoint
