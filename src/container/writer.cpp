#include "container/writer.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "container/waste_models.hpp"
#include "support/fail.hpp"

namespace waste::container {
namespace {

std::vector<Bank> lay_out_banks(const ContainerSpec& spec, const RecordLayout& record, std::string_view source) {
  if (spec.experts == 0 || spec.experts > max_experts || std::ranges::max(spec.moe_layers) >= max_layers) {
    fail(ErrorCode::unsupported, "{}: a container holds up to {} layers of 1 to {} experts", source, max_layers,
         max_experts);
  }
  std::vector<Bank> banks;
  banks.reserve(spec.moe_layers.size());
  for (const std::size_t layer : spec.moe_layers) {
    const std::size_t codebook_base = banks.size() * matrix_kinds * spec.format.stages;
    banks.push_back({layer, fmt::format("experts-L{}.bin", layer), spec.experts, record.stride, codebook_base});
  }
  return banks;
}

std::vector<TrunkTensor> lay_out_trunk(const std::vector<TensorSpec>& specs, std::string_view source) {
  std::vector<TrunkTensor> trunk;
  std::uint64_t end = 0;
  const auto place = [&](std::uint64_t bytes) {
    const std::uint64_t offset = round_up(end, section_alignment);
    end = offset + bytes;
    if (end > max_file_bytes) fail(ErrorCode::unsupported, "{}: the trunk is larger than 256 TiB", source);
    return offset;
  };
  for (const TensorSpec& spec : specs) {
    TrunkTensor tensor = describe_tensor(spec.name, spec.shape, spec.format, spec.group, source);
    tensor.code_offset = place(tensor.code_bytes());
    if (tensor.scale_bytes() > 0) tensor.scale_offset = place(tensor.scale_bytes());
    tensor.has_scale_blocks = spec.has_scale_blocks && tensor.scale_bytes() > 0;
    trunk.push_back(std::move(tensor));
  }
  return trunk;
}

}  // namespace

Manifest lay_out(const ContainerSpec& spec, std::string_view source) {
  Manifest manifest{waste_can_run(spec) ? FormatVersion::v0 : FormatVersion::v1, spec.architecture, spec.prefix};
  manifest.config =
      is_waste_family(*spec.config) ? std::make_shared<const Json>(respell_for_waste(*spec.config)) : spec.config;
  if (!spec.moe_layers.empty()) {
    manifest.record = lay_out_record(manifest.version, spec.format, spec.shape, source);
    manifest.banks = lay_out_banks(spec, manifest.record, source);
  }
  manifest.trunk = lay_out_trunk(spec.trunk, source);
  manifest.sort();
  return manifest;
}

}  // namespace waste::container
