#include "container/manifest.hpp"

#include <algorithm>
#include <map>

#include "container/codebooks.hpp"
#include "support/fail.hpp"

namespace waste::container {

void Manifest::sort() {
  std::ranges::sort(banks, {}, &Bank::layer);
  std::map<std::string, TrunkTensor> by_name;
  for (const TrunkTensor& tensor : trunk) by_name.try_emplace(tensor.name, tensor);
  trunk.clear();
  for (auto& [name, tensor] : by_name) trunk.push_back(std::move(tensor));
}

const TrunkTensor* Manifest::find_tensor(std::string_view full_name) const {
  const auto found = std::ranges::lower_bound(trunk, full_name, std::less(), &TrunkTensor::name);
  return found != trunk.end() && found->name == full_name ? &*found : nullptr;
}

const Bank* Manifest::find_bank(std::size_t layer) const {
  const auto found = std::ranges::lower_bound(banks, layer, {}, &Bank::layer);
  return found != banks.end() && found->layer == layer ? &*found : nullptr;
}

std::uint64_t Manifest::trunk_bytes() const {
  std::uint64_t end = 0;
  for (const TrunkTensor& tensor : trunk) {
    end = std::max({end, tensor.code_offset + tensor.code_bytes(), tensor.scale_offset + tensor.scale_bytes()});
  }
  return end;
}

std::uint64_t Manifest::codebooks_bytes() const {
  std::uint64_t end = 0;
  for (const Bank& bank : banks) {
    end = std::max(end, codebook_block_offset(record.format, bank) + codebook_block_bytes(record.format));
  }
  return end;
}

std::uint64_t Manifest::total_bytes() const {
  std::uint64_t total = trunk_bytes() + codebooks_bytes();
  for (const Bank& bank : banks) total += bank.bytes();
  return total;
}

TrunkTensor describe_tensor(std::string name, std::vector<std::size_t> shape, kernels::TrunkFormat format,
                            std::size_t group, std::string_view source) {
  constexpr std::size_t max_dimension = std::size_t{1} << 26;
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) fail(ErrorCode::bad_file, "{}: tensor {} {}", source, name, fault);
  };
  require(!shape.empty() && shape.size() <= 4, "must have 1 to 4 dimensions");
  require(std::ranges::min(shape) >= 1 && std::ranges::max(shape) <= max_dimension,
          "has a dimension outside 1 to 67108864");
  require(format != kernels::TrunkFormat::q4g || group % 2 == 0, "is Q4G with an odd group");

  const kernels::RowFormat row{format, shape.back(), group};
  std::size_t rows = 1;
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    require(shape[axis] <= max_file_bytes / (rows * (row.code_bytes() + row.scale_bytes())), "is larger than 256 TiB");
    rows *= shape[axis];
  }
  return {std::move(name), std::move(shape), row, rows};
}

std::string format_label(const kernels::ExpertFormat& format) {
  if (!format.has_codebooks()) return std::string(encoding_name(format.encoding));
  if (format.encoding == kernels::ExpertEncoding::nibble) return fmt::format("nibble-{}", format.stages / 2);
  return format.index_bits == 6 ? "VQ4P" : fmt::format("VQ{}R", format.stages);
}

}  // namespace waste::container
