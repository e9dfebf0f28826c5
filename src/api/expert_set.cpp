#include "api/expert_set.hpp"

#include <algorithm>
#include <cerrno>
#include <optional>

#include "container/record.hpp"
#include "support/fail.hpp"

namespace waste::api {
namespace {

using SharedReader = std::shared_ptr<const decltype(ExpertSet::read)>;

/// A bank that the host reads itself. The pipeline only ever asks for whole records.
class HostBank final : public io::Source {
 public:
  HostBank(SharedReader read, const ExpertSet& experts, std::size_t bank, ReaderFailure& failure)
      : read_(std::move(read)),
        bank_(bank),
        experts_(experts.banks[bank].experts),
        record_bytes_(experts.layout.record_bytes),
        failure_(failure) {}

  std::string name() const override { return fmt::format("bank {}", bank_); }
  std::uint64_t size() const override { return std::uint64_t{experts_} * record_bytes_; }
  std::int64_t read_some(std::uint64_t offset, std::span<std::byte> buffer) const noexcept override {
    try {
      (*read_)(bank_, offset / record_bytes_, buffer);
      return static_cast<std::int64_t>(buffer.size());
    } catch (...) {
      failure_.keep(std::current_exception());
      return -EIO;
    }
  }

 private:
  SharedReader read_;
  std::size_t bank_;
  std::size_t experts_;
  std::size_t record_bytes_;
  ReaderFailure& failure_;
};

pipeline::Copies open_files(const ExpertBank& bank, std::size_t record_bytes, bool direct_io) {
  const bool aligned = record_bytes % io::block_bytes == 0 && bank.stride_bytes % io::block_bytes == 0;
  const auto access = direct_io && aligned ? io::File::Access::direct : io::File::Access::buffered;
  pipeline::Copies copies;
  for (const auto& path : bank.files)
    copies.push_back(path.empty() ? nullptr : std::make_shared<io::File>(path, access));
  if (copies.empty() || !copies[0]) fail(ErrorCode::invalid_argument, "a bank has no file, and there is no reader");

  const std::uint64_t stride = bank.stride_bytes > 0 ? bank.stride_bytes : record_bytes;
  const std::uint64_t bytes = bank.experts == 0 ? 0 : (bank.experts - 1) * stride + record_bytes;
  if (copies[0]->size() < bytes) throw copies[0]->read_error(0, bytes);
  return copies;
}

std::optional<kernels::NumberType> float_type(ExpertLayout::Encoding encoding) {
  if (encoding == ExpertLayout::Encoding::bf16) return kernels::NumberType::bf16;
  if (encoding == ExpertLayout::Encoding::f16) return kernels::NumberType::f16;
  if (encoding == ExpertLayout::Encoding::f32) return kernels::NumberType::f32;
  return std::nullopt;
}

// The kernels read what a container can hold.
void check_format(const pipeline::Shape& shape) {
  try {
    container::lay_out_record(container::FormatVersion::v1, shape.format, {shape.width, shape.intermediate},
                              "the expert layout");
  } catch (const Error& error) {
    throw Error(ErrorCode::invalid_argument, error.what());
  }
}

pipeline::Shape to_shape(const ExpertSet& experts) {
  const ExpertLayout& layout = experts.layout;
  pipeline::Shape shape{.format = to_format(layout),
                        .width = layout.width,
                        .intermediate = layout.intermediate,
                        .top_k = experts.top_k,
                        .record_bytes = layout.record_bytes,
                        .code_offsets = layout.code_offsets,
                        .scale_offsets = layout.scale_offsets};
  for (const ExpertBank& bank : experts.banks) shape.bank_experts.push_back(bank.experts);
  return shape;
}

}  // namespace

kernels::ExpertFormat to_format(const ExpertLayout& layout) {
  using Encoding = ExpertLayout::Encoding;
  if (const auto type = float_type(layout.encoding)) return kernels::ExpertFormat::floats(*type);
  if (layout.encoding == Encoding::mxfp4) return kernels::ExpertFormat::mxfp4();
  if (layout.encoding == Encoding::fp8) return kernels::ExpertFormat::fp8(layout.group_rows, layout.group_cols);
  if (layout.encoding == Encoding::int4) {
    const auto scales = float_type(layout.scale_type);
    if (!scales) fail(ErrorCode::invalid_argument, "the scale_type of int4 experts must be bf16, f16 or f32");
    return kernels::ExpertFormat::int4(layout.group_cols, *scales);
  }
  if (layout.encoding == Encoding::nibble) {
    return {kernels::ExpertEncoding::nibble, layout.stages, 8, 16, 4, 64};
  }
  return {kernels::ExpertEncoding::vq, layout.stages, 8, layout.entries, layout.index_bits, 64};
}

pipeline::Experts open_experts(const ExpertSet& experts, bool direct_io, ReaderFailure& failure) {
  if (experts.banks.empty()) fail(ErrorCode::invalid_argument, "there are no banks of experts");
  pipeline::Experts opened{.shape = to_shape(experts)};
  check_format(opened.shape);
  const auto read = std::make_shared<const decltype(ExpertSet::read)>(experts.read);
  for (std::size_t index = 0; index < experts.banks.size(); ++index) {
    const ExpertBank& bank = experts.banks[index];
    pipeline::Bank& added = opened.banks.emplace_back();
    std::ranges::copy(bank.codebooks, added.codebooks.begin());
    if (experts.read) {
      added.copies = {std::make_shared<HostBank>(read, experts, index, failure)};
    } else {
      added.copies = open_files(bank, experts.layout.record_bytes, direct_io);
      added.stride_bytes = bank.stride_bytes;
    }
  }
  if (experts.check) {
    opened.check = [check = experts.check](pipeline::ExpertId id, std::span<const std::byte> record,
                                           const io::Source&) { check(id.bank, id.expert, record); };
  }
  return opened;
}

}  // namespace waste::api
