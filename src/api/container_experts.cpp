#include "api/expert_set.hpp"
#include "container/record_checker.hpp"
#include "engine/errors.hpp"
#include "engine/load/description.hpp"
#include "support/fail.hpp"

namespace waste {
namespace {

ExpertLayout::Encoding public_encoding(const kernels::ExpertFormat& format) {
  using Encoding = ExpertLayout::Encoding;
  constexpr std::array in_kernels_order{Encoding::vq,  Encoding::nibble, Encoding::mxfp4, Encoding::bf16,
                                        Encoding::f16, Encoding::f32,    Encoding::fp8,   Encoding::int4};
  return in_kernels_order.at(static_cast<std::size_t>(format.encoding));
}

ExpertLayout public_layout(const container::RecordLayout& record) {
  const kernels::ExpertFormat& format = record.format;
  ExpertLayout layout{.encoding = public_encoding(format),
                      .stages = format.stages,
                      .entries = format.entries,
                      .index_bits = format.index_bits,
                      .width = record.shape.width,
                      .intermediate = record.shape.intermediate,
                      .record_bytes = record.stride,
                      .group_rows = format.group_rows,
                      .group_cols = format.group_cols,
                      .scale_type = public_encoding(kernels::ExpertFormat::floats(format.scale_type))};
  for (std::size_t matrix = 0; matrix < container::matrix_kinds; ++matrix) {
    layout.code_offsets[matrix] = record.matrices[matrix].code_offset;
    layout.scale_offsets[matrix] = record.matrices[matrix].scale_offset;
  }
  return layout;
}

ExpertBank public_bank(const container::Container& model, const container::Bank& bank) {
  ExpertBank result{
      .experts = bank.experts, .files = {model.bank_path(bank)}, .stride_bytes = bank.stride, .layer = bank.layer};
  const std::vector<float> codebooks = model.read_codebooks(bank);
  const std::size_t values = codebooks.size() / container::matrix_kinds;
  for (std::size_t matrix = 0; matrix < container::matrix_kinds; ++matrix) {
    const auto part = std::span(codebooks).subspan(matrix * values, values);
    result.codebooks[matrix].assign(part.begin(), part.end());
  }
  return result;
}

ExpertSet experts_of(const std::filesystem::path& model, bool check_at_once) {
  const engine::Description description(model);
  if (description.container() == nullptr) {
    fail(ErrorCode::io, "{} is a file, but a container is a directory", model.string());
  }
  const auto opened = std::make_shared<const container::Container>(*description.container());
  const container::Manifest& manifest = opened->manifest();
  if (manifest.banks.empty()) fail(ErrorCode::invalid_argument, "{} has no experts", model.string());
  const pipeline::Shape shape = description.expert_shape();
  ExpertSet experts{.layout = public_layout(manifest.record), .top_k = shape.top_k};
  if (api::to_format(experts.layout) != manifest.record.format) {
    fail(ErrorCode::unsupported, "{} lays out its experts in a way that only Engine reads", model.string());
  }
  for (const model::BankNeed& bank : description.inventory().banks) {
    const kernels::Activation& activation = bank.experts.activation;
    const bool is_situ = activation.kind == kernels::Activation::Kind::situ;
    if (bank.experts.has_biases || (!is_situ && activation.kind != kernels::Activation::Kind::silu)) {
      fail(ErrorCode::unsupported, "{} has experts with biases or an activation that only Engine computes",
           model.string());
    }
    experts.gate_beta = is_situ ? activation.gate_beta : 0;
    experts.up_beta = activation.up_beta;
  }
  for (const container::Bank& bank : manifest.banks) experts.banks.push_back(public_bank(*opened, bank));
  std::vector<container::RecordChecker::Copies> banks;
  banks.reserve(experts.banks.size());
  for (const ExpertBank& bank : experts.banks) banks.push_back({std::make_shared<const io::File>(bank.files.front())});
  // The host may read a record from anywhere, so none is taken on trust.
  const auto checker =
      std::make_shared<const container::RecordChecker>(*opened, std::move(banks), std::chrono::seconds(0));
  for (std::size_t bank = 0; check_at_once && bank < experts.banks.size(); ++bank) checker->check_stored(bank, 0);
  experts.check = [opened, checker](std::size_t bank, std::size_t expert, std::span<const std::byte> record) {
    checker->check(bank, expert, record);
  };
  return experts;
}

}  // namespace

ExpertSet container_experts(const std::filesystem::path& model, bool verify) {
  return engine::translating_errors([&] { return experts_of(model, verify); });
}

}  // namespace waste
