#include "engine/session/image_rows.hpp"

#include <algorithm>

namespace waste::engine {

ImageRows::ImageRows(Core& core, const Prompt& prompt, const PromptLayout& layout, std::size_t first_position,
                     const std::stop_token& stop)
    : width_(core.model().hidden) {
  const auto cancelled = [&] { return stop.stop_requested(); };
  pipeline::Executor& executor = core.runtime().executor();
  for (std::size_t index = 0; index < layout.images.size(); ++index) {
    const PromptLayout::Range rows = layout.images[index];
    if (rows.first + rows.count <= first_position) continue;

    const Image& image = prompt.images[index];
    const model::Tower& tower = *core.tower().for_prompt(prompt);
    const StepQueue::Turn turn = core.queue().take_turn(stop);
    const auto borrow = [&](std::uint64_t bytes) { return core.governor().lend(bytes, "the image " + image.name); };
    const std::size_t bytes = rows.count * width_ * sizeof(float);
    encoded_.push_back({borrow(bytes), rows, io::Memory(bytes)});
    const CacheGovernor::Loan for_tower = borrow(tower.working_bytes(&image, core.runtime().isa(), executor.workers()));
    executor.run([&] {
      tower.encode(image, core.runtime().isa(), executor, cancelled,
                   {encoded_.back().values.as<float>().data(), rows.count, width_, width_});
    });
  }
}

std::span<const float> ImageRows::at(std::size_t position) const {
  const Encoded& image = *std::ranges::find_if(
      encoded_, [&](const Encoded& each) { return position < each.rows.first + each.rows.count; });
  return image.values.as<const float>().subspan((position - image.rows.first) * width_, width_);
}

}  // namespace waste::engine
