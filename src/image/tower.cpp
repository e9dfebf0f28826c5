#include "image/tower.hpp"

#include <algorithm>

#include "image/network.hpp"
#include "image/parts.hpp"
#include "image/resize.hpp"

namespace waste::vision {
namespace {

/// Twelve megapixels, as phones take them.
constexpr ImageSize typical_photograph{4032, 3024};

}  // namespace

bool has_tower(const container::Manifest& manifest) { return manifest.find_tensor(patch_kernel_name) != nullptr; }

struct Tower::Impl {
  Network network;
  std::size_t max_patches;

  /// Returns before the tower runs, so that the bitmaps and the weights are never in memory together.
  Patches preprocess(const Image& image) const {
    const Bitmap source = decode_image(image.name, image.bytes);
    return cut_into_patches(resize(source, fit_to_patches(source.size(), max_patches)),
                            network.settings().normalisation);
  }
};

Tower::Tower(const container::Container& container, std::size_t text_width, std::size_t vocab, std::size_t max_patches)
    : impl_(std::make_unique<Impl>(
          Impl{{container, read_settings(container.directory(), text_width, vocab)}, max_patches})) {}

Tower::~Tower() = default;

Token Tower::placeholder() const { return impl_->network.settings().placeholder; }

std::size_t Tower::positions(const Image& image) const {
  return covering_grid(fit_to_patches(probe_image(image.name, image.bytes), impl_->max_patches)).tiles();
}

std::uint64_t Tower::working_bytes(const Image* image, kernels::Isa isa, std::size_t workers) const {
  const ImageSize source = image != nullptr ? probe_image(image->name, image->bytes) : typical_photograph;
  const ImageSize fitted = fit_to_patches(source, impl_->max_patches);
  const Grid grid = covering_grid(fitted);
  const std::uint64_t decoding = image != nullptr ? decoder_bytes(image->name, image->bytes) : 0;
  const std::uint64_t preprocessing = sizeof(Pixel) * source.pixels() + decoding + resize_bytes(source, fitted);
  return sizeof(float) * patch_values * grid.patches() +
         std::max(preprocessing, impl_->network.working_bytes(grid, isa, workers));
}

void Tower::encode(const Image& image, kernels::Isa isa, pipeline::Executor& executor, pipeline::CancelCheck cancelled,
                   kernels::Rows out) const {
  impl_->network.forward(impl_->preprocess(image), isa, executor, cancelled, out);
}

}  // namespace waste::vision
