#include "convert/method.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "kernels/rotation/rotation.hpp"
#include "model/network.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

/// Wider experts lose too little for the built-in text to be worth its time.
constexpr std::size_t widest_calibrated_bits = 6;

std::uint32_t checksum_of(const Calibration& calibration) {
  std::uint32_t crc = crc32(std::as_bytes(std::span(calibration.text)));
  for (const std::vector<Token>& tokens : calibration.tokens) crc = crc32(std::as_bytes(std::span(tokens)), crc);
  return crc;
}

}  // namespace

Method choose_method(const Options& options, const kernels::ExpertFormat& format, std::size_t trunk_bits,
                     bool plain_defaults) {
  using Source = Calibration::Source;
  const Source source = options.calibration.source;
  const bool is_given = source == Source::text || source == Source::tokens;
  const bool can_gain = options.recipe == encoder::Recipe::beam && (format.has_codebooks() || trunk_bits < 8);
  if (is_given && !can_gain) {
    fail(ErrorCode::invalid_argument, "--calibration has no effect with {}; leave it out",
         options.recipe == encoder::Recipe::beam ? "these widths, which encode nothing coarsely" : "--encoder greedy");
  }
  if (!can_gain) return {};

  Method method{.rotates = options.rotation && !plain_defaults && format.encoding != kernels::ExpertEncoding::vq};
  if (method.rotates) method.words = ", rotated";
  const bool is_narrow = trunk_bits < 8 || format.bits_per_weight() <= widest_calibrated_bits;
  if (is_given) {
    method.calibrates = true;
    method.words += fmt::format(", calibrated on a text whose CRC is {:08x}", checksum_of(options.calibration));
  } else if (source == Source::built_in && is_narrow && !plain_defaults && !options.without_tokenizer) {
    method.calibrates = true;
    method.words += ", calibrated on the built-in text";
  }
  return method;
}

bool is_coarse(const container::TrunkTensor& tensor) {
  return tensor.row.is_quantised() && tensor.row.format != kernels::TrunkFormat::q8g;
}

container::Manifest with_rotations(container::Manifest manifest, const model::ModelSpec& spec) {
  container::RecordLayout& record = manifest.record;
  record.format.rotated = !manifest.banks.empty() && record.format.has_codebooks() &&
                          std::max(record.shape.width, record.shape.intermediate) <= kernels::max_rotated_width;
  const model::Network network(spec);
  std::set<std::string> used_whole;
  for (const model::Matrix& matrix : network.weights().matrices()) {
    if (matrix.access == model::Matrix::Access::whole) used_whole.insert(manifest.prefix + matrix.name);
  }
  for (container::TrunkTensor& tensor : manifest.trunk) {
    tensor.row.rotated =
        is_coarse(tensor) && used_whole.contains(tensor.name) && tensor.row.cols <= kernels::max_rotated_width;
  }
  return manifest;
}

}  // namespace waste::convert
