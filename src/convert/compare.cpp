#include "convert/compare.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "convert/encoder/error_limits.hpp"
#include "convert/layout.hpp"
#include "convert/read_ahead.hpp"
#include "convert/workers.hpp"
#include "families/families.hpp"
#include "io/file.hpp"
#include "kernels/rotation/rotation.hpp"
#include "kernels/trunk/trunk_kernels.hpp"
#include "model/quantization.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

using checkpoint::Block;
using container::matrix_kinds;
using encoder::Distortion;
using encoder::error_limit;

class Comparer {
 public:
  Comparer(const container::Container& container, const CompareOptions& options)
      : container_(container), manifest_(container.manifest()), options_(options) {}

  void compare(const Step& step, const checkpoint::FetchedBlocks& fetched) {
    if (step.kind == Step::Kind::header) return judge_expert(*step.bank, step.first_expert);
    read_stored(step);
    std::vector<std::size_t> starts{0};
    for (const Block& block : step.blocks) starts.push_back(starts.back() + block.weights());
    checkpoint::grow(decoded_, starts.back());

    std::vector<Distortion> parts(step.blocks.size());
    for_each_task(parts.size(), options_.stop, [&](std::size_t i) {
      const std::span decoded = std::span(decoded_).subspan(starts[i], step.blocks[i].weights());
      decode(step, i, decoded);
      const bool rotated = step.bank != nullptr ? manifest_.record.format.rotated : step.tensors[i]->row.rotated;
      for (std::size_t at = 0; at < decoded.size() && rotated; at += step.blocks[i].cols) {
        kernels::undo_rotation(decoded.subspan(at, step.blocks[i].cols));
      }
      parts[i] = measure(step.blocks[i], fetched, decoded);
    });
    for (std::size_t i = 0; i < parts.size(); ++i) {
      part_ += parts[i];
      part_weights_ += step.blocks[i].weights();
      if (step.kind == Step::Kind::experts) {
        if (i % matrix_kinds == matrix_kinds - 1) judge_expert(*step.bank, step.first_expert + i / matrix_kinds);
      } else if (step.kind == Step::Kind::trunk && part_weights_ == step.tensors[i]->elements()) {
        judge_tensor(*step.tensors[i]);
      }
    }
  }

  Comparison result() const { return {experts_.relative(), trunk_.relative(), mismatches_}; }

 private:
  void read_stored(const Step& step) {
    if (step.bank != nullptr && step.first_expert == 0) codebooks_ = container_.read_codebooks(*step.bank);
    const auto placements = place(step, manifest_);
    const io::File file(container_.directory() / placements[0].file);
    checkpoint::grow(stored_, output_bytes(step, manifest_));
    pieces_ = cut_into_pieces(stored_, placements);
    for (std::size_t i = 0; i < pieces_.size(); ++i) file.read(placements[i].offset, pieces_[i]);
  }

  void decode(const Step& step, std::size_t i, std::span<float> out) const {
    const Block& block = step.blocks[i];
    if (step.kind == Step::Kind::trunk) {
      const kernels::TrunkMatrix band{step.tensors[i]->row, block.rows, pieces_[2 * i].data(),
                                      pieces_[2 * i + 1].data()};
      kernels::trunk_kernels(kernels::Isa::portable).dequantise(band, {out.data(), block.rows, block.cols, block.cols});
      return;
    }
    const container::RecordLayout& layout = manifest_.record;
    const bool is_band = step.kind == Step::Kind::band;
    const std::size_t kind = is_band ? step.matrix : i % matrix_kinds;
    const std::size_t values = layout.format.codebook_values();
    const kernels::ExpertMatrix matrix =
        is_band ? kernels::ExpertMatrix{block.rows, block.cols, pieces_[0].data(), pieces_[1].data()}
                : layout.matrices[kind].view(&stored_[i / matrix_kinds * step.bank->stride]);
    kernels::dequantise(layout.format, std::span(codebooks_).subspan(kind * values, values), matrix, out);
  }

  static Distortion measure(const Block& block, const checkpoint::FetchedBlocks& fetched,
                            std::span<const float> decoded) {
    Distortion sum;
    std::vector<float> original(block.cols);
    for (std::size_t row = 0; row < block.rows; ++row) {
      fetched.widen(block.band(row, 1), original);
      for (std::size_t col = 0; col < block.cols; ++col) {
        const double weight = original[col];
        const double error = weight - decoded[row * block.cols + col];
        sum += {error * error, weight * weight};
      }
    }
    return sum;
  }

  void judge_tensor(const container::TrunkTensor& tensor) {
    if (tensor.row.is_quantised()) trunk_ += part_;
    judge(error_limit(tensor.row.format), container_.trunk_path(), "tensor " + tensor.name);
  }

  void judge_expert(const container::Bank& bank, std::size_t expert) {
    experts_ += part_;
    judge(error_limit(manifest_.record.format), container_.bank_path(bank),
          fmt::format("layer {}, expert {}", bank.layer, expert));
  }

  void judge(double limit, const std::filesystem::path& file, const std::string& what) {
    // Weights near the smallest f16 scale are rightly lost altogether.
    const double floor = limit > 0 ? static_cast<double>(part_weights_) * 0x1p-48 : 0;
    const bool matches = part_.squared_error <= limit * limit * part_.squared_norm + floor;
    if (!matches) ++mismatches_;
    if (!matches && options_.on_mismatch) {
      options_.on_mismatch(fmt::format("{}: {} differs from the source by {:.3g}%; its format explains {:.0f}% at most",
                                       file.string(), what, 100 * part_.relative(), 100 * limit));
    }
    part_ = {};
    part_weights_ = 0;
  }

  const container::Container& container_;
  const container::Manifest& manifest_;
  const CompareOptions& options_;
  std::vector<std::byte> stored_;
  std::vector<std::span<std::byte>> pieces_;
  std::vector<float> codebooks_;
  std::vector<float> decoded_;
  Distortion part_;  ///< of the tensor or expert under way
  std::uint64_t part_weights_ = 0;
  Distortion trunk_;
  Distortion experts_;
  std::size_t mismatches_ = 0;
};

}  // namespace

model::Inventory require_complete(const container::Container& container) {
  const container::Manifest& manifest = container.manifest();
  const std::string file = (container.directory() / container::manifest_file).string();
  model::Inventory inventory = model::take_inventory(families::specify(*manifest.config, file));
  for (const model::TensorNeed& need : inventory.trunk) {
    if (manifest.find_tensor(manifest.prefix + need.name) != nullptr) continue;
    fail(ErrorCode::bad_file, "{} lacks the tensor {}, which its config calls for", file, need.name);
  }
  const auto is_planned = [&](const container::Bank& bank, const model::BankNeed& need) {
    return bank.layer == need.layer && bank.experts == need.experts.count &&
           manifest.record.shape == container::ExpertShape{need.experts.width, need.experts.intermediate};
  };
  if (!std::ranges::equal(manifest.banks, inventory.banks, is_planned)) {
    fail(ErrorCode::bad_file, "{} does not have the experts that its config calls for", file);
  }
  return inventory;
}

Comparison compare(const container::Container& container, const CompareOptions& options) {
  const container::Manifest& manifest = container.manifest();
  const model::Inventory inventory = require_complete(container);
  const StoppableSource source(options.source, options.stop);
  // The source may be another release of the model than the container was made from.
  const std::string config_file = source.get().name_of("config.json");
  const container::FlatConfig flat = container::flatten_config(checkpoint::read_config(source.get()), config_file);
  const checkpoint::Checkpoint checkpoint =
      open_checkpoint(source.get(), model::read_quantization(model::Config(*flat.config, config_file)),
                      families::specify(*manifest.config, container::manifest_file), manifest.prefix);
  const std::vector<Step> steps =
      plan_steps(checkpoint, manifest, inventory, options.step_weights, 0, options.expert_memory_bytes);
  require_steps_fit(steps, manifest);

  Comparer comparer(container, options);
  with_workers(options.threads, [&] {
    ReadAhead reader(checkpoint, steps, source.downloads());
    ProgressCounter progress(steps, 0, options.on_progress);
    for (const Step& step : steps) {
      progress.report(step);
      comparer.compare(step, reader.next());
      progress.finish(step);
    }
  });
  return comparer.result();
}

}  // namespace waste::convert
