#include <numeric>
#include <vector>

#include "kernels/float_kernels.hpp"
#include "kernels/half.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/kernels/buffers.hpp"

namespace waste::kernels {
namespace {

/// Entries whose values f16 holds exactly, in both precisions.
class IndexedEntries {
 public:
  IndexedEntries(std::size_t count, std::size_t width, test::Noise& noise)
      : floats(count, width, noise), halves_(2 * count * width) {
    for (std::size_t i = 0; i < count * width; ++i) {
      const std::uint16_t half = to_half(floats.at(i / width, i % width));
      floats.at(i / width, i % width) = from_half(half);
      std::memcpy(halves_.data() + 2 * i, &half, 2);
    }
  }

  KeysAndValues run(bool is_f16, std::size_t first, std::size_t count) const {
    const std::size_t stride = is_f16 ? 2 * floats.width : 4 * floats.stride;
    const std::byte* keys =
        (is_f16 ? halves_.data() : reinterpret_cast<const std::byte*>(floats.data)) + first * stride;
    return {keys, keys, stride, count, is_f16};
  }

  double product(std::span<const float> query, std::size_t entry) const {
    return std::inner_product(query.begin(), query.end(), floats[entry].begin(), 0.0);
  }

  test::TestRows floats;

 private:
  test::GuardedBytes halves_;
};

TEST_CASE("an indexer's scores are right, and the same in any run of keys") {
  const std::size_t heads = GENERATE(1, 4, 17, 32, 70);
  const std::size_t width = GENERATE(3, 40);
  constexpr std::size_t block = 7;
  constexpr std::size_t count = 3 * block;
  test::Noise noise;
  const IndexedEntries keys(count, width, noise);
  const test::TestRows queries(heads, width, noise), weights(1, heads, noise);
  const test::GuardedBytes scratch(FloatKernels::scratch_bytes);
  for (const Isa isa : supported_isas()) {
    CAPTURE(heads, width, isa_name(isa));
    const FloatKernels& floats = float_kernels(isa);
    const test::TestRows sums(1, count), in_pieces(1, count), largest(heads, count / block);
    floats.score_keys(queries, weights[0], keys.run(false, 0, count), sums[0], scratch.data());
    floats.score_keys(queries, weights[0], keys.run(true, 0, 5), in_pieces[0].first(5), scratch.data());
    floats.score_keys(queries, weights[0], keys.run(false, 5, count - 5), in_pieces[0].subspan(5), scratch.data());
    CHECK((sums == in_pieces));
    floats.score_blocks(queries, keys.run(true, 0, count), largest, scratch.data());
    CHECK(largest.gaps_untouched());

    test::WorstError worst;
    const double allowed = 1e-6 * static_cast<double>(width);
    for (std::size_t key = 0; key < count; ++key) {
      double sum = 0;
      for (std::size_t head = 0; head < heads; ++head) {
        sum += weights.at(0, head) * std::max(0.0, keys.product(queries[head], key));
      }
      worst.add(sums.at(0, key), sum, allowed * static_cast<double>(heads));
    }
    for (std::size_t head = 0; head < heads; ++head) {
      for (std::size_t first = 0; first < count; first += block) {
        double best = -HUGE_VAL;
        for (std::size_t key = first; key < first + block; ++key)
          best = std::max(best, keys.product(queries[head], key));
        worst.add(largest.at(head, first / block), best, allowed);
      }
    }
    CHECK(worst.ratio <= 1);
  }
}

TEST_CASE("attention over chosen blocks gives the bits that it gives over a copy of them") {
  constexpr std::size_t block = 3, width = 20, heads = 5, count = 110;  // the last block is cut short
  const bool is_f16 = GENERATE(false, true);
  test::Noise noise;
  const IndexedEntries entries(300, width, noise);
  std::vector<std::uint32_t> chosen{1};
  while (chosen.size() * block < count) chosen.push_back(chosen.back() + 1 + noise.bits() % 2);
  std::vector<KeysAndValues> one_by_one;
  for (std::size_t place = 0; place < count; ++place) {
    one_by_one.emplace_back(entries.run(is_f16, chosen[place / block] * block + place % block, 1)).first = place;
  }
  KeysAndValues gathered = entries.run(is_f16, 0, count);
  gathered.chosen = chosen.data();
  gathered.block = block;

  const test::TestRows queries(heads, width, noise);
  const std::vector<std::uint32_t> ends(heads, count);
  const test::GuardedBytes scratch(FloatKernels::scratch_bytes);
  for (const Isa isa : supported_isas()) {
    const auto attend = [&](std::span<const KeysAndValues> runs) {
      test::TestRows out(2 * heads, width + SoftmaxPart::floats);
      float_kernels(isa).attend(queries, {ends}, runs, 1, out.rows(0, heads).columns(0, width), scratch.data());
      float_kernels(isa).attend_span(queries, {ends}, runs, 1, 0, out.rows(heads, heads), scratch.data());
      return out;
    };
    CHECK((attend({&gathered, 1}) == attend(one_by_one)));
  }
}

}  // namespace
}  // namespace waste::kernels
