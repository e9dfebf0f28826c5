#include "model/parts/attention_pass.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/thread_executor.hpp"
#include "tests/kernels/buffers.hpp"

namespace waste::model {
namespace {

using kernels::Arithmetic;

/// Heads whose queries and outputs are those of the cache.
class BareHeads final : public Projection {
 public:
  explicit BareHeads(const Shape& shape) : shape_(shape) {}

  void declare_norms(const Scope&) override {}
  Shape shape() const override { return shape_; }
  std::size_t scratch_floats_per_row() const override { return 0; }
  Heads project(const Step&, Scratch, ConstRows, const BoundRotary&) const override { return {}; }
  void to_keys(Compute&, std::size_t, std::size_t, ConstRows queries, Rows out) const override { copy(queries, out); }
  void from_values(Compute&, std::size_t, std::size_t, ConstRows sums, Rows out) const override { copy(sums, out); }

 private:
  static void copy(ConstRows from, Rows to) {
    for (std::size_t row = 0; row < from.count; ++row) std::ranges::copy(from[row], to[row].begin());
  }

  Shape shape_;
};

struct PassShape {
  std::size_t caches, heads, width, window, length;
};

/// A step of three rows of a long sequence, which cross into a new span, and one row of a short sequence.
class LongCaches {
 public:
  static constexpr std::size_t rows = 4;

  explicit LongCaches(const PassShape& shape)
      : caches_(state_shape_.add_caches(shape.caches, 2 * shape.width, shape.window)),
        heads_({caches_, shape.heads, shape.width, shape.width, shape.width, shape.width, shape.width}),
        queries_(rows, shape.heads * shape.width, noise_),
        fresh_(rows, shape.caches * 2 * shape.width, noise_),
        sinks_(1, shape.heads, noise_) {
    const test::TestRows values(1, shape.length + fresh_.width, noise_);
    for (const auto& [stored, count] : {std::pair<std::size_t, std::size_t>{shape.length - 1, 3}, {40, 1}}) {
      State& state = states_.emplace_back(state_shape_, stored + count, false);
      for (std::size_t index = 0; index < stored + (shape.window == 0 ? count : 0); ++index) {
        for (std::size_t cache = 0; cache < shape.caches; ++cache) {
          state.store(caches_[cache], index, 0, values[0].subspan((index + 7 * cache) % shape.length, 2 * shape.width));
        }
      }
      for (std::size_t i = 0; i < count; ++i) positions_.push_back({&state, stored + i});
    }
  }

  /// The outputs of `count` rows from `first` on, as a step of their own.
  std::vector<float> attend(std::size_t threads, Arithmetic arithmetic, std::size_t first, std::size_t count) const {
    test::ThreadExecutor executor(threads);
    const kernels::Isa isa = kernels::supported_isas().back();
    Compute compute({Weights(), isa, rows, AttentionPass::tile_buffers(heads_.shape()).floats_per_row()}, isa,
                    executor);
    compute.begin(arithmetic, {});
    std::vector<float> outputs(count * queries_.width);
    const Projection::Heads heads{queries_.rows(first, count), {outputs.data(), count, queries_.width, queries_.width}};
    const Attended attended{caches_, heads_.shape().first_value, fresh_.rows(first, count), sinks_[0]};
    AttentionPass(compute, std::span(positions_).subspan(first, count), heads_, heads, attended, 1).run();
    return outputs;
  }

 private:
  test::Noise noise_;
  StateShape state_shape_;
  Caches caches_;
  BareHeads heads_;
  test::TestRows queries_, fresh_, sinks_;
  std::deque<State> states_;
  std::vector<Position> positions_;
};

TEST_CASE("generation's attention over many spans gives the same bits on any threads and in any company") {
  // The last two have more spans than the shared memory of two threads holds, and more heads than it holds at all.
  const PassShape shape = GENERATE(PassShape{2, 6, 8, 0, 1536}, PassShape{2, 4, 8, 700, 1536},
                                   PassShape{1, 100, 30, 0, 4096}, PassShape{1, 64, 200, 0, 512});
  CAPTURE(shape.heads, shape.window);
  const LongCaches caches(shape);
  const std::vector<float> expected = caches.attend(1, Arithmetic::matvec, 0, LongCaches::rows);
  for (const std::size_t threads : {2, 7}) {
    CHECK((caches.attend(threads, Arithmetic::matvec, 0, LongCaches::rows) == expected));
  }
  CHECK(std::ranges::equal(caches.attend(3, Arithmetic::matvec, 0, 1), std::span(expected).first(expected.size() / 4)));
  CHECK(std::ranges::equal(caches.attend(3, Arithmetic::matvec, 3, 1), std::span(expected).last(expected.size() / 4)));

  const std::vector<float> of_prompt = caches.attend(2, Arithmetic::matmul, 0, LongCaches::rows);
  test::WorstError worst;
  for (std::size_t i = 0; i < expected.size(); ++i) worst.add(expected[i], of_prompt[i], 2e-5);
  CHECK(worst.ratio <= 1);
}

}  // namespace
}  // namespace waste::model
