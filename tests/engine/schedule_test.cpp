// How prompts and generation share the model.

#include <array>
#include <atomic>
#include <list>
#include <set>
#include <thread>

#include "tests/engine/helpers.hpp"

namespace waste::test {
namespace {

using engine::PromptStep;

/// Prompts that compute nothing, in a model of ten layers where a row takes a millisecond in each sublayer.
class PaperPrompts {
 public:
  PromptStep& add(std::size_t rows) {
    PromptStep& step = steps_.emplace_back();
    step.positions = std::span(positions_).first(rows);
    engine::Slicer::admit(step, enrolled_);
    enrolled_.push_back(&step);
    return step;
  }
  const engine::Slice& run_slice(double limit_s = 0) {
    slicer_.choose(enrolled_, limit_s, slice_);
    slicer_.record(slice_, static_cast<double>(slice_.rows) / 1000);
    bank_reads += slice_.sublayer % 2;
    std::erase_if(enrolled_, [&](const PromptStep* step) { return is_finished(*step); });
    return slice_;
  }
  bool is_finished(const PromptStep& step) const { return slicer_.is_finished(step); }
  bool is_empty() const { return enrolled_.empty(); }

  std::size_t bank_reads = 0;

 private:
  static std::vector<bool> every_other() {
    std::vector<bool> has_experts(20);
    for (std::size_t index = 1; index < has_experts.size(); index += 2) has_experts[index] = true;
    return has_experts;
  }

  engine::Slicer slicer_{{every_other(), 4096, 8}};
  std::vector<model::Position> positions_{4096};
  std::list<PromptStep> steps_;
  std::vector<PromptStep*> enrolled_;
  engine::Slice slice_;
};

/// So that every expert a sublayer needs is read, and no other.
EngineOptions without_a_cache() {
  EngineOptions options = small_options();
  options.sessions = 3;
  options.pipeline.cache_bytes = 0;
  options.pipeline.prefetch_distance = 0;
  return options;
}

/// Calls `body` at a prompt's first report of progress.
PrefillOptions at_first_progress(std::function<void()> body) {
  return {[once = std::move(body)](std::uint64_t, std::uint64_t) mutable {
    if (once) std::exchange(once, {})();
  }};
}

/// A sequence of the test's own, for running steps by hand.
struct Talker {
  Talker(const engine::Core& core, std::vector<Token> given)
      : state(core.inventory().state, 16, false),
        tokens(std::move(given)),
        logits(tokens.size() * core.model().vocab) {}

  model::State state;
  std::vector<Token> tokens;
  Logits logits;
  engine::NextToken next{{&state, 0}, tokens, logits};
};

void run_step(engine::Core& core, std::vector<engine::NextToken*> requests) {
  const engine::StepQueue::Turn turn = core.queue().take_turn();
  core.steps().run_generation_step(requests);
}

}  // namespace

TEST_CASE("prompts of like size that come one after another end up sharing each bank") {
  PaperPrompts prompts;
  for (const std::size_t rows : {100, 150, 90, 120}) {
    prompts.add(rows);
    prompts.run_slice();
  }
  while (!prompts.is_empty()) prompts.run_slice();
  CHECK(prompts.bank_reads <= 12);
}

TEST_CASE("a short prompt passes a long one, and a run of short ones does not starve it") {
  PaperPrompts prompts;
  const PromptStep& long_one = prompts.add(4000);
  prompts.run_slice();
  const PromptStep* short_one = &prompts.add(20);
  while (!prompts.is_finished(*short_one)) prompts.run_slice();
  CHECK(long_one.sublayer <= 1);

  for (std::size_t slices = 0; !prompts.is_finished(long_one); ++slices) {
    REQUIRE(slices < 10'000);
    if (prompts.is_finished(*short_one)) short_one = &prompts.add(20);
    prompts.run_slice();
  }
}

TEST_CASE("slices keep to a time limit, but not at the price of reading a bank for a few rows") {
  const auto [limit_s, dense_rows, expert_rows] =
      GENERATE(table<double, std::size_t, std::size_t>({{0, 512, 2048}, {0.2565, 256, 256}, {0.001, 64, 128}}));
  PaperPrompts prompts;
  prompts.add(2048);
  std::array<std::size_t, 2> largest{};
  while (!prompts.is_empty()) {
    const engine::Slice& slice = prompts.run_slice(limit_s);
    largest[slice.sublayer % 2] = std::max(largest[slice.sublayer % 2], slice.rows);
  }
  CHECK(largest == std::array{dense_rows, expert_rows});
}

TEST_CASE("a stream and a prompt each advance while the other never rests", "[threads]") {
  constexpr std::size_t sublayers = 60;
  std::atomic<std::size_t> slices = 0;
  std::set<std::size_t> steps_after;
  const auto work = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  engine::StepQueue queue(2, engine::Slicer({std::vector(sublayers, true), 16, 1}),
                          {[&](auto, bool) {
                             steps_after.insert(slices);
                             work();
                           },
                           [&](engine::Slice&) {
                             work();
                             ++slices;
                           }});
  // The prompt comes first: a step that it met under way would, if it stalled, be repaid by all of these slices.
  const std::vector<model::Position> positions(16);
  PromptStep prompt{.positions = positions};
  const engine::StepQueue::Enrolment enrolment = queue.enrol(prompt);
  std::atomic<bool> is_talking = false;
  std::jthread talker([&](const std::stop_token& stop) {
    const engine::StepQueue::Membership membership = queue.join();
    for (; !stop.stop_requested(); is_talking = true) {
      engine::NextToken next;
      queue.step(next);
    }
  });
  while (!is_talking) std::this_thread::yield();

  for (double done = 0; done < 1;) done = queue.advance(enrolment, done, {});
  talker = {};
  CHECK(slices == sublayers);
  CHECK(std::ranges::any_of(steps_after, [](std::size_t count) { return count > 0 && count < sublayers; }));
}

TEST_CASE("a prompt cut into slices, with another session generating between them, gives the same bits") {
  const TinyModel model(GENERATE(tiny_kimi_linear, tiny_olmoe));
  EngineOptions options = small_options();
  options.sessions = 2;
  options.context = 600;
  options.batch = 50;
  const Prompt prompt = random_prompt(530);
  Rig alone(model.path(), options);
  const Logits expected = alone.reply(prompt, 1);
  const Logits expected_talk = alone.reply(random_prompt(3), 3);

  options.batch = 600;
  Rig rig(model.path(), options);
  engine::Sequence talker(rig.core);
  talker.prefill(random_prompt(3), {}, {});
  Logits talk;
  std::size_t reports = 0;
  const auto on_progress = [&](std::uint64_t, std::uint64_t) {
    if (++reports > 3) return;  // a fast machine may make no more than a slice of each sublayer
    engine::generate(talker, exactly(1),
                     [&](const Piece& piece) { std::ranges::copy(piece.logits, std::back_inserter(talk)); }, {});
  };
  rig.sequence->prefill(prompt, {on_progress}, {});
  CHECK((copy_of(rig.sequence->logits({})) == expected));
  CHECK((talk == expected_talk));
}

TEST_CASE("prompts that run together read each expert once, and one that throws or stops spoils no other") {
  const TinyModel model(GENERATE(tiny_k3, tiny_granite_moe));
  const std::array prompts{random_prompt(40, 1), random_prompt(50, 2)};
  Rig alone(model.path(), without_a_cache());
  const Logits expected = alone.reply(prompts[0], 1);
  const std::size_t reads_alone = alone.disk->reads();

  Rig rig(model.path(), without_a_cache());
  engine::Sequence other(rig.core);
  std::stop_source stop;
  std::size_t reports = 0;
  PrefillOptions for_other;
  SECTION("both finish") {}
  SECTION("a callback throws") {
    for_other.on_progress = [&](std::uint64_t, std::uint64_t) {
      if (++reports == 3) throw Error(ErrorCode::io, "the client has gone");
    };
  }
  SECTION("one is stopped") {
    for_other.on_progress = [&](std::uint64_t, std::uint64_t) {
      if (++reports == 3) stop.request_stop();
    };
  }
  std::optional<Error> error;
  rig.sequence->prefill(prompts[0], at_first_progress([&] {
                          error = error_from([&] { other.prefill(prompts[1], for_other, stop.get_token()); });
                        }),
                        {});
  CHECK(error.has_value() == static_cast<bool>(for_other.on_progress));
  CHECK(rig.disk->reads() < reads_alone * 5 / 4);
  CHECK((copy_of(rig.sequence->logits({})) == expected));
  CHECK((copy_of(other.logits({})) == alone.reply(prompts[1], 1)));
}

TEST_CASE("a NaN or an unreadable expert in one conversation fails no other in its step") {
  const TinyModel model;
  Rig reference(model.path(), without_a_cache());
  Talker alone(*reference.core, {5});
  run_step(*reference.core, {&alone.next});

  Rig rig(model.path(), without_a_cache());
  Talker sound(*rig.core, {5}), unlucky(*rig.core, {77});
  std::string cause;
  SECTION("a NaN") {
    std::fill_n(unlucky.state.recurrent(), rig.core->inventory().state.recurrent_floats, NAN);
    cause = "not finite";
  }
  SECTION("an expert") {
    rig.disk->fail([needed = reference.disk->log()](const FakeDisk::Entry& read) {
      return std::ranges::none_of(
          needed, [&](const FakeDisk::Entry& each) { return each.name == read.name && each.offset == read.offset; });
    });
    cause = "Input/output error";
  }
  run_step(*rig.core, {&unlucky.next, &sound.next});
  REQUIRE(unlucky.next.error);
  CHECK_THROWS_WITH(std::rethrow_exception(unlucky.next.error), mentions(cause));
  CHECK_FALSE(sound.next.error);
  CHECK((sound.logits == alone.logits));
}

TEST_CASE("several rows of a session in a shared step get the bits that they get one by one") {
  const TinyModel model(tiny_granite_moe);
  Rig rig(model.path(), without_a_cache());
  Talker many(*rig.core, {5, 6, 7, 8}), other(*rig.core, {9, 10});
  run_step(*rig.core, {&other.next, &many.next});
  REQUIRE(many.next.rows == 4);

  Talker single(*rig.core, {0});
  Logits expected;
  for (const Token token : many.tokens) {
    single.tokens[0] = token;
    run_step(*rig.core, {&single.next});
    expected.insert(expected.end(), single.logits.begin(), single.logits.end());
    ++single.next.position.index;
  }
  CHECK((many.logits == expected));
}

TEST_CASE("a snapshot is written while the model is free") {
  const TinyModel model;
  const TempDir dir;
  EngineOptions options = small_options();
  options.state_dir = dir / "states";
  engine::Core* core = nullptr;
  std::size_t failed_writes = 0;
  options.on_note = [&](std::string_view line) {
    if (line.find("will not outlast") == std::string_view::npos) return;
    ++failed_writes;
    CHECK_NOTHROW(core->queue().take_turn());
  };
  Rig rig(model.path(), options);
  core = rig.core.get();
  std::filesystem::remove(options.state_dir);
  rig.sequence->prefill(random_prompt(9), {}, {});
  CHECK(failed_writes == 1);
}

TEST_CASE("clients that come together with the same beginning compute it once", "[threads]") {
  const TinyModel model(GENERATE(tiny_kimi_linear, tiny_olmoe));
  EngineOptions options = small_options();
  options.sessions = 2;
  options.snapshots = true;
  Rig rig(model.path(), options);
  engine::Sequence other(rig.core);
  std::size_t reused = 0;
  std::jthread second;
  const auto start_second = [&] { second = std::jthread([&] { reused = other.prefill(random_prompt(60), {}, {}); }); };
  rig.sequence->prefill(random_prompt(60), at_first_progress(start_second), {});
  second.join();
  CHECK(reused == 59);
  CHECK((copy_of(other.logits({})) == copy_of(rig.sequence->logits({}))));
}

}  // namespace waste::test
