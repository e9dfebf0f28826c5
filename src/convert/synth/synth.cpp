#include "convert/synth/synth.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "container/codebooks.hpp"
#include "container/publish.hpp"
#include "convert/synth/noise_weights.hpp"
#include "convert/synth/tokenizer_files.hpp"
#include "families/families.hpp"
#include "io/file.hpp"
#include "io/paths.hpp"
#include "model/container_spec.hpp"
#include "model/quantization.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::synth {
namespace {

namespace fs = std::filesystem;
using io::File;

/// An empty directory with room for the container. Unless it is kept, it goes back to how it was found.
class Destination {
 public:
  Destination(fs::path path, std::uint64_t needed_bytes) : path_(std::move(path)) {
    std::error_code error;
    if (fs::exists(path_, error) && !(fs::is_directory(path_, error) && fs::is_empty(path_, error))) {
      fail(ErrorCode::io, "{} already exists and is not an empty directory; remove it or choose another name",
           path_.string());
    }
    created_ = fs::create_directories(path_, error);
    if (error) fail(ErrorCode::io, "cannot create {}: {}", path_.string(), error.message());
    if (const std::uint64_t free = io::free_bytes(path_).value_or(UINT64_MAX); free < needed_bytes) {
      discard();
      fail(ErrorCode::io, "{} needs {} but its disk has {} free", path_.string(), format_size(needed_bytes),
           format_size(free));
    }
  }
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination() {
    if (!kept_) discard();
  }

  /// The path of a file to be written.
  fs::path add(std::string_view name) { return files_.emplace_back(path_ / name); }
  void keep() { kept_ = true; }

 private:
  void discard() {
    std::error_code ignored;
    for (const fs::path& file : files_) fs::remove(file, ignored);
    if (created_) fs::remove(path_, ignored);
  }

  fs::path path_;
  std::vector<fs::path> files_;
  bool created_ = false;
  bool kept_ = false;
};

class NoiseWriter {
 public:
  NoiseWriter(const model::Inventory& inventory, container::Manifest& manifest, Destination& destination,
              const SynthOptions& options)
      : inventory_(inventory),
        manifest_(manifest),
        destination_(destination),
        options_(options),
        noise_(encoder::Noise(options.seed).next()),
        total_bytes_(manifest.total_bytes()) {}

  void write() {
    const File trunk(destination_.add(container::trunk_file), File::Access::update);
    for (const model::TensorNeed& need : inventory_.trunk) {
      const auto tensor =
          std::ranges::lower_bound(manifest_.trunk, manifest_.prefix + need.name, {}, &container::TrunkTensor::name);
      write_tensor(trunk, *tensor, need.noise);
    }
    if (manifest_.codebooks_bytes() > 0) write_codebooks();
    for (const model::BankNeed& need : inventory_.banks) write_bank(*manifest_.find_bank(need.layer), need.output_gain);
    advance(total_bytes_ - done_bytes_);  // the gaps between tensors
  }

 private:
  void write_tensor(const File& file, container::TrunkTensor& tensor, Spread spread) {
    const kernels::RowFormat& row = tensor.row;
    const std::size_t rows_at_once = divide_up(mib, row.code_bytes());
    for (std::size_t first = 0; first < tensor.rows; first += rows_at_once) {
      const std::size_t rows = std::min(rows_at_once, tensor.rows - first);
      buffer_.resize(rows * (row.code_bytes() + row.scale_bytes()));
      const auto codes = std::span(buffer_).first(rows * row.code_bytes());
      const auto scales = std::span(buffer_).subspan(codes.size());
      draw_rows(row, spread, noise_, codes, scales);
      file.write(tensor.code_offset + first * row.code_bytes(), codes);
      file.write(tensor.scale_offset + first * row.scale_bytes(), scales);
      tensor.code_crc = crc32(codes, tensor.code_crc.value_or(0));
      if (!scales.empty()) tensor.scale_crc = crc32(scales, tensor.scale_crc.value_or(0));
      advance(buffer_.size());
    }
  }

  void write_codebooks() {
    const File file(destination_.add(container::codebooks_file), File::Access::update);
    const kernels::ExpertFormat& format = manifest_.record.format;
    for (const container::Bank& bank : manifest_.banks) {
      const auto block = container::encode_codebooks(format, bank, draw_codebooks(format, noise_));
      file.write(container::codebook_block_offset(format, bank), block);
      advance(block.size());
    }
  }

  void write_bank(const container::Bank& bank, float output_gain) {
    const File file(destination_.add(bank.file), File::Access::update);
    const container::RecordLayout& layout = manifest_.record;
    const std::array gains{1.0F, 1.0F, output_gain};
    buffer_.resize(layout.stride);
    for (std::size_t expert = 0; expert < bank.experts; ++expert) {
      for (std::size_t kind = 0; kind < container::matrix_kinds; ++kind) {
        draw_expert_matrix(layout.format, layout.matrices[kind], gains[kind], noise_, buffer_);
      }
      container::seal_record(layout, bank, expert, buffer_);
      file.write(expert * bank.stride, buffer_);
      advance(buffer_.size());
    }
    if (bank.bytes() > 64 * mib) file.sync();  // so that progress and stopping keep pace with the disk
  }

  void advance(std::uint64_t bytes) {
    if (options_.stop.stop_requested()) fail(ErrorCode::cancelled, "stopped; no container was made");
    done_bytes_ += bytes;
    if (options_.on_progress) options_.on_progress(done_bytes_, total_bytes_);
  }

  const model::Inventory& inventory_;
  container::Manifest& manifest_;
  Destination& destination_;
  const SynthOptions& options_;
  encoder::Noise noise_;
  std::uint64_t total_bytes_;
  std::uint64_t done_bytes_ = 0;
  std::vector<std::byte> buffer_;
};

}  // namespace

container::Manifest synthesise(std::string_view config_json, std::string_view source, const fs::path& directory,
                               const SynthOptions& options) {
  const container::FlatConfig flat = container::flatten_config(parse_json(config_json, source), source);
  const model::ModelSpec spec = families::specify(*flat.config, source);
  const model::Inventory inventory = model::take_inventory(spec);
  const kernels::ExpertFormat format =
      options.as_published ? model::stated_expert_format(model::Config(*flat.config, source)) : options.format;
  container::Manifest manifest =
      container::lay_out(model::container_spec(spec, inventory, flat, format, options.trunk_bits), source);
  const TokenizerFiles tokenizer = options.tokenizer.empty() ? byte_tokenizer(spec.vocab, families::noise_markers(spec))
                                                             : read_tokenizer(options.tokenizer);

  std::uint64_t needed_bytes = manifest.total_bytes();
  for (const auto& [name, bytes] : tokenizer) needed_bytes += bytes.size();
  Destination destination(directory, needed_bytes);
  NoiseWriter(inventory, manifest, destination, options).write();
  for (const auto& [name, bytes] : tokenizer) {
    const File file(destination.add(name), File::Access::update);
    file.write(0, std::as_bytes(std::span(bytes)));
    file.sync();
  }
  manifest.source.name = "noise";
  destination.add(container::checksums_file);
  container::publish(directory, manifest, options.stop);
  destination.keep();
  return manifest;
}

}  // namespace waste::synth
