#include "families/kimi/tower/tower.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "families/kimi/tower/network.hpp"
#include "families/kimi/tower/parts.hpp"
#include "image/resize.hpp"

namespace waste::families::k3 {
namespace {

/// Twelve megapixels, as phones take them.
constexpr ImageSize typical_photograph{4032, 3024};

class K3Encoding final : public model::Tower::Encoding {
 public:
  K3Encoding(const Network& network, Patches patches)
      : network_(network), patches_(std::move(patches)), carried_(network.carried_bytes(patches_.grid)) {}

  bool advance(kernels::Isa isa, pipeline::Executor& executor, kernels::Rows out) override {
    network_.forward(next_part_, patches_, carried_, isa, executor, out);
    patches_.values = std::vector<float>();
    return ++next_part_ == network_.parts();
  }

  std::uint64_t bytes() const override { return carried_.size() + patches_.values.size() * sizeof(float); }

 private:
  const Network& network_;
  Patches patches_;
  io::Memory carried_;
  std::size_t next_part_ = 0;
};

class K3Tower final : public model::Tower {
 public:
  K3Tower(const container::Container& container, const Settings& settings, std::size_t max_patches)
      : network_(container, settings), max_patches_(max_patches) {}

  Token placeholder() const override { return network_.settings().placeholder; }

  std::size_t positions(const Image& image) const override {
    return covering_grid(fit_to_patches(vision::probe_image(image.name, image.bytes), max_patches_)).tiles();
  }

  std::uint64_t working_bytes(const Image* image, kernels::Isa isa, std::size_t workers) const override {
    const ImageSize source = image != nullptr ? vision::probe_image(image->name, image->bytes) : typical_photograph;
    const ImageSize fitted = fit_to_patches(source, max_patches_);
    const Grid grid = covering_grid(fitted);
    const std::uint64_t decoding = image != nullptr ? vision::decoder_bytes(image->name, image->bytes) : 0;
    const std::uint64_t preprocessing =
        sizeof(Pixel) * source.pixels() + decoding + vision::resize_bytes(source, fitted);
    return sizeof(float) * patch_values * grid.patches() +
           std::max(preprocessing, network_.working_bytes(grid, isa, workers));
  }

  std::uint64_t paused_bytes() const override {
    const Grid grid = covering_grid(fit_to_patches(typical_photograph, max_patches_));
    return network_.carried_bytes(grid) + sizeof(float) * patch_values * grid.patches();
  }

  std::unique_ptr<Encoding> begin(const Image& image) const override {
    return std::make_unique<K3Encoding>(network_, preprocess(image));
  }

 private:
  /// Returns before the tower runs, so that the bitmaps and the weights are never in memory together.
  Patches preprocess(const Image& image) const {
    const Bitmap source = vision::decode_image(image.name, image.bytes);
    return cut_into_patches(vision::resize(source, fit_to_patches(source.size(), max_patches_)),
                            network_.settings().normalisation);
  }

  Network network_;
  std::size_t max_patches_;
};

std::unique_ptr<model::Tower> open_k3_tower(const container::Container& container, std::size_t hidden,
                                            std::size_t vocab, std::size_t max_patches) {
  return std::make_unique<K3Tower>(container, read_settings(container.directory(), hidden, vocab), max_patches);
}

std::vector<std::string> k3_tower_tensors(const std::filesystem::path& directory, const container::Manifest& manifest,
                                          std::size_t hidden, std::size_t vocab) {
  return tower_tensors(manifest, read_settings(directory, hidden, vocab), directory.string());
}

}  // namespace

const model::TowerKind tower_kind{patch_kernel_name, open_k3_tower, k3_tower_tensors, make_vision_json};

}  // namespace waste::families::k3
