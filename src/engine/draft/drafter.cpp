#include "engine/draft/drafter.hpp"

#include <algorithm>

#include "model/state_shape.hpp"

namespace waste::engine {
namespace {

static_assert(max_draft <= model::most_tentative_rows);

/// The shortest repeat of each grade.
constexpr std::array<std::size_t, Draft::grades> repeat_lengths{1, 2, 3, 4, 6, 8, 12, 20};

}  // namespace

/// A scan, which needs no index to keep in step with the content. It reads 4 bytes a position, where the step's
/// attention reads thousands.
Draft RepeatDrafter::guess(std::span<const Token> content) {
  const std::size_t size = content.size();
  std::size_t longest = 0;
  std::size_t source = 0;  // the place after the longest repeat, and of those the latest
  for (std::size_t back = 1; back < size && longest < repeat_lengths.back(); ++back) {
    const std::size_t end = size - back;
    const std::size_t most = std::min(end, repeat_lengths.back());
    std::size_t length = 0;
    while (length < most && content[end - 1 - length] == content[size - 1 - length]) ++length;
    if (length <= longest) continue;
    longest = length;
    source = end;
  }

  Draft draft;
  for (; longest > 0 && draft.count < max_draft; ++draft.count) {
    const std::size_t from = source + draft.count;
    draft.tokens[draft.count] = from < size ? content[from] : draft.tokens[from - size];
    draft.grade[draft.count] =
        std::ranges::upper_bound(repeat_lengths, longest + draft.count) - repeat_lengths.begin() - 1;
  }
  return draft;
}

}  // namespace waste::engine
