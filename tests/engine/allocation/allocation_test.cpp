#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/engine/helpers.hpp"
#include "tests/helpers/edit_container.hpp"

namespace {

std::atomic<std::size_t> allocations = 0;
/// Counts down on the test's own thread; the allocation that finds it at 1 fails.
thread_local std::size_t allocations_until_failure = 0;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  ++allocations;
  const bool fails = allocations_until_failure == 1;
  if (allocations_until_failure > 0) --allocations_until_failure;
  return fails ? nullptr : std::malloc(bytes + (bytes == 0 ? 1 : 0));
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }

namespace waste::test {

TEST_CASE("generating allocates nothing per token, even with experts and trunk streamed") {
  const TinyModel model(tiny_k3);
  std::filesystem::remove(model / "tokenizer.model");  // or the reply's text would grow
  reseal(model.path());
  EngineOptions options = small_options();
  options.budget_bytes = plan(model.path(), options).floor_bytes;
  engine::Sequence sequence(std::make_shared<engine::Core>(
      model.path(), options, std::stop_token{}, engine::Environment{.probe = [] { return engine::Headroom{}; }}));
  sequence.prefill(random_prompt(4), {}, {});

  std::vector<std::size_t> counts;
  counts.reserve(60);
  engine::generate(sequence, exactly(60), [&](const Piece&) { counts.push_back(allocations); }, {});
  CHECK(counts.back() - counts[10] == 0);
}

TEST_CASE("each allocation failed in turn gives an error, and the session recovers") {
  const TinyModel model;
  const TempDir dir;
  const std::filesystem::path file = dir / "saved";
  EngineOptions options = small_options();
  options.snapshots = true;
  Session session{Engine(model.path(), options)};
  session.save(file);  // the first save reads JSON, whose library cannot survive a failed allocation
  Session reference{Engine(model.path(), small_options())};

  for (unsigned failing = 1;; ++failing) {
    const Prompt prompt = random_prompt(6, failing);
    const GenerateOptions two = exactly(2);
    allocations_until_failure = failing;
    const auto error = error_from([&] {
      session.prefill(prompt);
      session.generate(two);
      session.save(file);
      session.load(file);
    });
    const bool reached = std::exchange(allocations_until_failure, 0) == 0;
    CAPTURE(failing);
    if (error) CHECK(error->code() == ErrorCode::out_of_memory);
    CHECK((logits_after(session, random_prompt(9, failing + 1000)) ==
           logits_after(reference, random_prompt(9, failing + 1000))));
    if (!reached) {
      CHECK(failing > 20);
      break;
    }
  }
}

}  // namespace waste::test
