#include "container/container.hpp"
#include "host/expert_set.hpp"
#include "support/fail.hpp"

namespace waste {
namespace {

ExpertLayout public_layout(const container::RecordLayout& record) {
  using Encoding = ExpertLayout::Encoding;
  const kernels::ExpertFormat& format = record.format;
  ExpertLayout layout{.encoding = format.encoding == kernels::ExpertEncoding::vq       ? Encoding::vq
                                  : format.encoding == kernels::ExpertEncoding::nibble ? Encoding::nibble
                                                                                       : Encoding::mxfp4,
                      .stages = format.stages,
                      .entries = format.entries,
                      .index_bits = format.index_bits,
                      .width = record.shape.width,
                      .intermediate = record.shape.intermediate,
                      .record_bytes = record.stride};
  for (std::size_t matrix = 0; matrix < container::matrix_kinds; ++matrix) {
    layout.code_offsets[matrix] = record.matrices[matrix].code_offset;
    layout.scale_offsets[matrix] = record.matrices[matrix].scale_offset;
  }
  return layout;
}

ExpertBank public_bank(const container::Container& model, const container::Bank& bank) {
  ExpertBank result{.experts = bank.experts, .files = {model.bank_path(bank)}, .stride_bytes = bank.stride};
  const std::vector<float> codebooks = model.read_codebooks(bank);
  const std::size_t values = codebooks.size() / container::matrix_kinds;
  for (std::size_t matrix = 0; matrix < container::matrix_kinds; ++matrix) {
    const auto part = std::span(codebooks).subspan(matrix * values, values);
    result.codebooks[matrix].assign(part.begin(), part.end());
  }
  return result;
}

}  // namespace

ExpertSet container_experts(const std::filesystem::path& model, bool verify) {
  const auto opened = std::make_shared<const container::Container>(model);
  const container::Manifest& manifest = opened->manifest();
  if (manifest.banks.empty()) fail(ErrorCode::invalid_argument, "{} has no experts", model.string());
  ExpertSet experts{.layout = public_layout(manifest.record)};
  if (host::to_format(experts.layout) != manifest.record.format) {
    fail(ErrorCode::unsupported, "{} lays out its experts in a way that only Engine reads", model.string());
  }
  for (const container::Bank& bank : manifest.banks) experts.banks.push_back(public_bank(*opened, bank));
  experts.check = [opened, verify](std::size_t bank, std::size_t expert, std::span<const std::byte> record) {
    opened->check_record(record, opened->manifest().banks.at(bank).layer, expert,
                         verify ? container::Checksum::verify : container::Checksum::skip);
  };
  return experts;
}

}  // namespace waste
