#include "model/parts/choice.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/thread_executor.hpp"
#include "tests/kernels/buffers.hpp"

namespace waste::model {
namespace {

/// Of `rows` positions that are all `index`, and that have the same scores: the last one's lists.
std::vector<std::uint32_t> chosen_lists(const Choice& choice, std::size_t index, ConstRows all, std::size_t rows,
                                        std::size_t threads) {
  test::ThreadExecutor executor(threads);
  Compute compute({Weights(), kernels::Isa::portable, rows, choice.tile_floats_per_row()}, kernels::Isa::portable,
                  executor);
  std::vector<std::vector<std::uint32_t>> lists(rows, std::vector<std::uint32_t>(choice.lists * choice.list_words()));
  std::vector<Position> positions(rows);
  for (std::size_t row = 0; row < rows; ++row) positions[row] = {.index = index, .choice = lists[row].data()};
  choice.choose(compute, positions, [&](std::size_t, std::size_t first, Rows scores, std::size_t) {
    for (std::size_t list = 0; list < scores.count; ++list) {
      std::ranges::copy(all[list].subspan(first, scores.width), scores[list].begin());
    }
  });
  return lists.back();
}

TEST_CASE("the best blocks are chosen, the earlier on a tie, on any threads and in any company") {
  constexpr std::size_t blocks = 9000;  // more than a wave
  const Choice choice{.kept = GENERATE(0U, 1U, 300U), .block = 2, .own_blocks = 2, .lists = 4};
  test::Noise noise;
  const test::TestRows scores(choice.lists, blocks, noise);
  for (std::size_t block = 0; block < blocks; ++block) {
    scores.at(1, block) = std::round(3 * scores.at(1, block));
    scores.at(2, block) = block % 2 == 0 ? -0.0F : 0.0F;
    scores.at(3, block) = static_cast<float>(block) - 8900;
  }
  std::vector<std::uint32_t> expected;
  for (std::size_t list = 0; list < choice.lists; ++list) {
    std::vector<std::uint32_t> ids(blocks);
    std::iota(ids.begin(), ids.end(), 0U);
    std::sort(ids.begin(), ids.end(), [&, own = scores[list].data()](std::uint32_t a, std::uint32_t b) {
      return own[a] != own[b] ? own[a] > own[b] : a < b;
    });
    ids.resize(choice.kept);
    std::ranges::sort(ids);
    expected.insert(expected.end(), ids.begin(), ids.end());
    expected.insert(expected.end(), {blocks, blocks + 1});
  }
  const std::size_t index = 2 * (blocks + 1);
  CHECK(choice.entries_seen(index) == 2 * choice.kept + 3);
  CHECK(chosen_lists(choice, index, scores, 1, 1) == expected);
  CHECK(chosen_lists(choice, index, scores, 2, 3) == expected);
  CHECK(chosen_lists(choice, index, scores, 8, 2) == expected);
}

TEST_CASE("scores that are not numbers still give distinct blocks that exist") {
  const test::TestRows scores(1, 700);
  const std::vector<std::uint32_t> ids = chosen_lists({.kept = 5}, 699, scores, 1, 1);
  CHECK(ids == std::vector<std::uint32_t>{0, 1, 2, 3, 4, 700});
}

}  // namespace
}  // namespace waste::model
