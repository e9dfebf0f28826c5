#include "convert/synth/synth.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "container/codebooks.hpp"
#include "container/file.hpp"
#include "container/publish.hpp"
#include "convert/synth/noise_weights.hpp"
#include "convert/synth/tokenizer_files.hpp"
#include "model/container_spec.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::synth {
namespace {

namespace fs = std::filesystem;
using container::File;
using model::TensorRole;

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
    if (const std::uint64_t free = fs::space(path_, error).available; free < needed_bytes) {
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

Spread spread_of_vector(std::string_view name, std::size_t cols) {
  // With random signs here, a head that is tied to the embedding does not just repeat its input.
  if (name == "model.norm.weight") return {1, 0.15F, true};
  if (name.ends_with("norm.weight")) return {1, 0.15F};
  if (name.ends_with("conv1d.weight")) return {0, 0.5F};
  if (name.ends_with("dt_bias")) return {-3, 1};
  if (name.ends_with("A_log")) return {0, 0.3F};
  if (name.ends_with("bias")) return {0, 0.02F};
  return {0, 1 / std::sqrt(static_cast<float>(cols))};
}

class NoiseWriter {
 public:
  NoiseWriter(const model::CheckpointPlan& plan, container::Manifest& manifest, Destination& destination,
              const SynthOptions& options)
      : plan_(plan),
        manifest_(manifest),
        destination_(destination),
        options_(options),
        noise_(encoder::Noise(options.seed).next()),
        output_gain_(1 / std::sqrt(std::max(2.0F, manifest.config->at("num_hidden_layers").get<float>()))),
        total_bytes_(manifest.total_bytes()) {}

  void write() {
    const File trunk(destination_.add(container::trunk_file), File::Mode::update);
    for (const model::TensorNeed& need : plan_.trunk) {
      const auto tensor =
          std::ranges::find(manifest_.trunk, manifest_.prefix + need.name, &container::TrunkTensor::name);
      write_tensor(trunk, *tensor, spread_of(need));
    }
    if (manifest_.codebooks_bytes() > 0) write_codebooks();
    for (const container::Bank& bank : manifest_.banks) write_bank(bank);
    advance(total_bytes_ - done_bytes_);  // the gaps between tensors
  }

 private:
  Spread spread_of(const model::TensorNeed& need) const {
    if (need.role == TensorRole::vector) return spread_of_vector(need.name, need.shape.back());
    const bool has_own_head = std::ranges::count(plan_.trunk, TensorRole::head, &model::TensorNeed::role) > 0;
    if (need.role == TensorRole::embedding && has_own_head) return {0, 1};
    float gain = need.role == TensorRole::embedding || need.role == TensorRole::head ? 2 : 1;
    for (const char* into_residual : {".o_proj.weight", ".down_proj.weight", "routed_expert_up_proj.weight"}) {
      if (need.name.ends_with(into_residual)) gain = output_gain_;
    }
    return {0, gain / std::sqrt(static_cast<float>(need.shape.back()))};
  }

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
    const File file(destination_.add(container::codebooks_file), File::Mode::update);
    const kernels::ExpertFormat& format = manifest_.record.format;
    for (const container::Bank& bank : manifest_.banks) {
      const auto block = container::encode_codebooks(format, bank, draw_codebooks(format, noise_));
      file.write(container::codebook_block_offset(format, bank), block);
      advance(block.size());
    }
  }

  void write_bank(const container::Bank& bank) {
    const File file(destination_.add(bank.file), File::Mode::update);
    const container::RecordLayout& layout = manifest_.record;
    const std::array gains{1.0F, 1.0F, output_gain_};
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

  const model::CheckpointPlan& plan_;
  container::Manifest& manifest_;
  Destination& destination_;
  const SynthOptions& options_;
  encoder::Noise noise_;
  float output_gain_;  ///< of what is added to the residual stream, so that all the layers together add about 1
  std::uint64_t total_bytes_;
  std::uint64_t done_bytes_ = 0;
  std::vector<std::byte> buffer_;
};

}  // namespace

container::Manifest synthesise(std::string_view config_json, std::string_view source, const fs::path& directory,
                               const SynthOptions& options) {
  const container::FlatConfig flat = container::flatten_config(parse_json(config_json, source), source);
  const model::CheckpointPlan plan = model::plan_checkpoint(*flat.config, source);
  container::Manifest manifest =
      container::lay_out(model::container_spec(plan, flat, options.format, options.trunk_bits), source);
  const TokenizerFiles tokenizer =
      options.tokenizer.empty()
          ? byte_tokenizer(flat.config->at("vocab_size").get<std::size_t>(), plan.architecture == "kimi-k3")
          : read_tokenizer(options.tokenizer);

  std::uint64_t needed_bytes = manifest.total_bytes();
  for (const auto& [name, bytes] : tokenizer) needed_bytes += bytes.size();
  Destination destination(directory, needed_bytes);
  NoiseWriter(plan, manifest, destination, options).write();
  for (const auto& [name, bytes] : tokenizer) {
    const File file(destination.add(name), File::Mode::update);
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
