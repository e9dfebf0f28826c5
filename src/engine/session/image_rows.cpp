#include "engine/session/image_rows.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

namespace waste::engine {

std::size_t ImageRows::values_bytes(const Entry& image) const {
  return image.rows.count * core_.model().hidden * sizeof(float);
}

std::uint64_t ImageRows::resting_bytes() const {
  std::uint64_t bytes = 0;
  for (const Entry& image : images_) bytes += image.values.size() + (image.encoding ? image.encoding->bytes() : 0);
  return bytes;
}

void ImageRows::clear() {
  images_.clear();
  loan_.try_resize(0);
}

void ImageRows::want(const Prompt& prompt, const PromptLayout& layout, std::size_t first_position,
                     const std::stop_token& stop) {
  std::vector<Entry> earlier = std::exchange(images_, {});
  std::uint64_t needed = 0;
  std::uint64_t working = 0;
  const Image* largest = nullptr;
  for (std::size_t index = 0; index < layout.images.size(); ++index) {
    const PromptLayout::Range rows = layout.images[index];
    if (rows.first + rows.count <= first_position) continue;
    const auto same = std::ranges::find(earlier, layout.keys[rows.first], &Entry::key);
    Entry& image = images_.emplace_back(same != earlier.end() ? std::exchange(*same, {}) : Entry());
    image.key = layout.keys[rows.first];
    image.index = index;
    image.rows = rows;
    needed += values_bytes(image) + (image.encoding ? image.encoding->bytes() : 0);
    if (image.is_encoded) continue;
    const std::uint64_t bytes = core_.tower().for_prompt(prompt)->working_bytes(
        &prompt.images[index], core_.runtime().isa(), core_.runtime().executor().workers());
    if (bytes > working) largest = &prompt.images[index];
    working = std::max(working, bytes);
  }
  earlier.clear();
  // An image that is part of the way through is counted in both, unless another has yet to start.
  if (images_.size() == 1 && images_.front().encoding) needed -= images_.front().encoding->bytes();

  if (loan_.resize(needed + working, stop)) return;
  clear();
  fail(ErrorCode::out_of_memory, "{} {} but the budget leaves less; raise --budget or lower --image-patches",
       largest != nullptr ? fmt::format("the image {} needs", largest->name) : "the images need",
       format_size(needed + working));
}

void ImageRows::advance(Entry& image, const Prompt& prompt, const std::stop_token& stop) {
  if (!image.encoding) {
    core_.make_way(stop);
    image.values = io::Memory(values_bytes(image));
    image.encoding = core_.tower().for_prompt(prompt)->begin(prompt.images[image.index]);
  }
  const StepQueue::Turn turn = core_.queue().take_turn(stop);
  core_.governor().poll();
  auto encoding = std::move(image.encoding);  // of no use if it throws
  const std::size_t width = core_.model().hidden;
  const kernels::Rows out{image.values.as<float>().data(), image.rows.count, width, width};
  pipeline::Executor& executor = core_.runtime().executor();
  executor.run([&] { image.is_encoded = encoding->advance(core_.runtime().isa(), executor, out); });
  if (!image.is_encoded) image.encoding = std::move(encoding);
}

void ImageRows::encode(const Prompt& prompt, const std::stop_token& stop, pipeline::FunctionRef<void()> after_part) {
  try {
    for (Entry& image : images_) {
      while (!image.is_encoded) {
        advance(image, prompt, stop);
        after_part();
      }
    }
  } catch (...) {
    loan_.try_resize(resting_bytes());
    throw;
  }
  loan_.try_resize(resting_bytes());
}

std::span<const float> ImageRows::at(std::size_t position) const {
  const Entry& image =
      *std::ranges::find_if(images_, [&](const Entry& each) { return position < each.rows.first + each.rows.count; });
  const std::size_t width = core_.model().hidden;
  return image.values.as<const float>().subspan((position - image.rows.first) * width, width);
}

}  // namespace waste::engine
