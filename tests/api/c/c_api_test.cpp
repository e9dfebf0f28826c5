#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/tiny_models.hpp"
#include "waste/engine.hpp"
#include "waste/waste.h"

namespace waste::test {
namespace {

using CEngine = std::unique_ptr<waste_engine, decltype(&waste_engine_close)>;
using CSession = std::unique_ptr<waste_session, decltype(&waste_session_destroy)>;
using CStop = std::unique_ptr<waste_stop, decltype(&waste_stop_destroy)>;

constexpr std::array<std::int32_t, 3> prompt{5, 6, 7};

CEngine open_engine(const TinyModel& model, const waste_engine_options* options = nullptr) {
  waste_engine* engine = nullptr;
  REQUIRE(waste_engine_open(model.path().c_str(), options, nullptr, &engine, nullptr) == WASTE_OK);
  return {engine, waste_engine_close};
}

CSession new_session(const CEngine& engine) {
  waste_session* session = nullptr;
  REQUIRE(waste_session_create(engine.get(), &session, nullptr) == WASTE_OK);
  return {session, waste_session_destroy};
}

struct Collected {
  std::size_t enough = 1000;
  std::vector<Token> tokens;
  std::string text;
  waste_stop_reason reason = WASTE_STOP_END_TOKEN;
};

Collected collect(const CSession& session, const waste_generate_options* options, Collected result = {},
                  const waste_stop* stop = nullptr) {
  const auto keep = [](void* user, std::int32_t token, const char* text, std::size_t bytes) -> int {
    auto& into = *static_cast<Collected*>(user);
    into.tokens.push_back(token);
    into.text.append(text, bytes);
    return into.tokens.size() == into.enough;
  };
  REQUIRE(waste_session_generate(session.get(), options, keep, &result, stop, &result.reason, nullptr) == WASTE_OK);
  return result;
}

/// Empty after a failure. Makes no assertion, so any thread may call it.
std::vector<float> logits_after(waste_session* session, std::span<const Token> tokens) {
  const float* logits = nullptr;
  std::size_t count = 0;
  if (waste_session_prefill(session, tokens.data(), tokens.size(), nullptr, nullptr) != WASTE_OK) return {};
  waste_session_logits(session, &logits, &count, nullptr, nullptr);
  return {logits, logits + count};
}

}  // namespace

TEST_CASE("the C API answers as the C++ API does") {
  const TinyModel model;
  const Engine engine(model.path());
  Session session(engine);
  const std::vector<Message> messages{{"user", "hello"}};
  session.prefill(engine.tokenizer().chat_prompt(messages));
  const Reply expected = session.generate({.max_tokens = 12,
                                           .temperature = 1,
                                           .top_k = 50,
                                           .seed = 7,
                                           .stop_tokens = engine.tokenizer().chat_stop_tokens()});

  const CEngine c_engine = open_engine(model);
  const CSession c_session = new_session(c_engine);
  const waste_message message{"user", "hello"};
  CHECK(waste_engine_has_chat_format(c_engine.get()) != 0);
  REQUIRE(waste_session_prefill_chat(c_session.get(), &message, 1, nullptr, nullptr) == WASTE_OK);
  const waste_generate_options options{
      .size = sizeof options, .max_tokens = 12, .top_k = 50, .temperature = 1, .top_p = 1, .has_seed = 1, .seed = 7};
  const Collected reply = collect(c_session, &options);
  CHECK(reply.tokens == expected.tokens);
  CHECK(reply.text == expected.text);

  waste_stats stats{.size = sizeof stats};
  REQUIRE(waste_engine_stats(c_engine.get(), &stats, nullptr) == WASTE_OK);
  CHECK(stats.tokens == expected.tokens.size());
}

TEST_CASE("C has the bias, the penalties and a schema") {
  const TinyModel model;
  const CEngine engine = open_engine(model);
  const CSession session = new_session(engine);
  const std::int32_t first = 1;
  REQUIRE(waste_session_prefill(session.get(), &first, 1, nullptr, nullptr) == WASTE_OK);
  const std::array<waste_logit_bias, 2> bias{{{'a', 200}, {'b', 150}}};
  waste_generate_options options;
  waste_generate_options_init(&options, sizeof options);
  options.max_tokens = 3;
  options.logit_bias = bias.data();
  options.logit_bias_count = bias.size();
  options.presence_penalty = 100;
  CHECK(collect(session, &options).text == "aba");
  options.schema = R"({"enum": [123]})";
  CHECK(collect(session, &options).text == "123");
}

TEST_CASE("C continues tokens in events, and has the engine's plan, chat format and stages") {
  const TinyModel model(tiny_k3);
  const Engine expected(model.path(), {.budget_bytes = 1 << 30, .context = 0});
  waste_engine_options options;
  waste_engine_options_init(&options, sizeof options);
  options.budget_bytes = 1 << 30;
  options.context = 0;
  const CEngine engine = open_engine(model, &options);

  std::string text;
  const auto keep = [](void* user, const waste_reply_event* event) {
    *static_cast<std::string*>(user) += event->text;
    return 0;
  };
  const waste_generate_options few{.size = offsetof(waste_generate_options, top_k), .max_tokens = 6};
  REQUIRE(waste_session_complete(new_session(engine).get(), prompt.data(), prompt.size(), &few, keep, &text, nullptr,
                                 nullptr, nullptr) == WASTE_OK);
  CHECK_FALSE(text.empty());
  CHECK(text == Session(expected).reply_to({.tokens = {prompt.begin(), prompt.end()}}, {.max_tokens = 6}).text);

  waste_memory_plan memory{.size = sizeof memory};
  REQUIRE(waste_engine_plan(engine.get(), &memory, nullptr) == WASTE_OK);
  CHECK(memory.context == expected.plan().context);
  CHECK(memory.context_bytes == expected.plan().context_bytes);
  waste_chat_format format{.size = sizeof format};
  REQUIRE(waste_engine_chat_format(engine.get(), &format, nullptr) == WASTE_OK);
  CHECK(std::string(format.name) == expected.tokenizer().chat_format().name);
  CHECK(std::string(format.efforts).starts_with(expected.tokenizer().chat_format().efforts.at(0) + ' '));
  waste_stats stats{.size = sizeof stats};
  REQUIRE(waste_engine_stats(engine.get(), &stats, nullptr) == WASTE_OK);
  REQUIRE(stats.stage_count == expected.stats().pipeline.stages.size());
  CHECK(std::string(stats.stages[1].name) == "fetch");
}

using CConversation = std::unique_ptr<waste_conversation, decltype(&waste_conversation_destroy)>;

TEST_CASE("a conversation with tools is answered in C as in C++") {
  const TinyModel model(tiny_k3);
  const Conversation wanted{.messages = {{.role = "user", .text = "a", .parts = {{"b"}}},
                                         {.role = "assistant", .reasoning = "r", .calls = {{"1", "f", "{}"}}},
                                         {.role = "tool", .text = "42", .call_id = "1"}},
                            .tools = {{"f", "d", "{}"}},
                            .thinking = true};
  const Reply expected = Session(Engine(model.path())).reply(wanted, {.max_tokens = 5, .logprobs = 2});

  const CConversation conversation(waste_conversation_create(), waste_conversation_destroy);
  const auto add = [&](waste_turn turn) {
    turn.size = sizeof turn;
    REQUIRE(waste_conversation_add_turn(conversation.get(), &turn, nullptr) == WASTE_OK);
  };
  const waste_tool tool{sizeof tool, "f", "d", "{}"};
  const waste_tool_call call{sizeof call, "1", "f", "{}"};
  const waste_conversation_options thinking{.size = sizeof thinking, .thinking = 1};
  CHECK(waste_conversation_add_call(conversation.get(), &call, nullptr) == WASTE_INVALID_ARGUMENT);
  add({.role = "user", .text = "a"});
  REQUIRE(waste_conversation_add_part(conversation.get(), nullptr, "b", nullptr) == WASTE_OK);
  add({.role = "assistant", .reasoning = "r"});
  REQUIRE(waste_conversation_add_call(conversation.get(), &call, nullptr) == WASTE_OK);
  waste_tool_call stored{.size = sizeof stored};
  CHECK(waste_conversation_call(conversation.get(), 1, 1, &stored) == 0);
  REQUIRE(waste_conversation_call(conversation.get(), 1, 0, &stored) != 0);
  add({.role = "tool", .text = "42", .call_id = stored.id});
  CHECK(std::string(stored.name) == "f");
  REQUIRE(waste_conversation_add_tool(conversation.get(), &tool, nullptr) == WASTE_OK);
  REQUIRE(waste_conversation_configure(conversation.get(), &thinking, nullptr) == WASTE_OK);

  const auto keep = [](void* user, const waste_reply_event* event) {
    auto& into = *static_cast<Reply*>(user);
    into.reasoning.append(event->reasoning, event->reasoning_bytes);
    if (event->logprob_count == 3) into.logprobs.push_back({{event->logprobs->token, event->logprobs->value}});
    if (event->is_last != 0) into.usage = {event->prompt_tokens, event->reused_tokens, event->reply_tokens};
    return 0;
  };
  waste_generate_options options;
  waste_generate_options_init(&options, sizeof options);
  options.max_tokens = 5;
  options.logprobs = 1;
  options.top_logprobs = 2;
  const CSession session = new_session(open_engine(model));
  Reply got;
  waste_stop_reason reason{};
  waste_error error;
  const auto answer = [&] {
    return waste_session_reply(session.get(), conversation.get(), &options, keep, &got, nullptr, &reason, &error);
  };
  REQUIRE(answer() == WASTE_OK);
  CHECK(got.reasoning == expected.reasoning);
  CHECK(got.logprobs.at(0).chosen.value == expected.logprobs.at(0).chosen.value);
  CHECK(got.usage.prompt_tokens == expected.usage.prompt_tokens);
  CHECK(static_cast<StopReason>(reason) == expected.reason);
  CHECK(waste_conversation_length(conversation.get()) == 4);

  CHECK(waste_conversation_erase(conversation.get(), 3, 2, nullptr) == WASTE_INVALID_ARGUMENT);
  REQUIRE(waste_conversation_erase(conversation.get(), 1, 3, nullptr) == WASTE_OK);
  add({.role = "user", .text = "caf\xE9"});
  CHECK(answer() == WASTE_INVALID_ARGUMENT);
  CHECK(std::string(waste_error_field(&error)) == "messages[1].text");
  CHECK(waste_conversation_length(conversation.get()) == 2);
}

TEST_CASE("failures come back as a status and a message") {
  const TinyModel model;
  waste_error error{};
  waste_engine* engine = nullptr;
  CHECK(waste_engine_open("absent.waste", nullptr, nullptr, &engine, &error) == WASTE_IO);
  CHECK_THAT(error.message, mentions("absent.waste"));
  CHECK(waste_engine_open(nullptr, nullptr, nullptr, &engine, &error) == WASTE_INVALID_ARGUMENT);
  CHECK(waste_engine_open(std::string(5000, 'x').c_str(), nullptr, nullptr, &engine, &error) != WASTE_OK);
  CHECK(std::string(error.message).size() == sizeof error.message - 1);

  waste_engine_options options{};
  CHECK(waste_engine_open(model.path().c_str(), &options, nullptr, &engine, &error) == WASTE_INVALID_ARGUMENT);
  CHECK_THAT(error.message, mentions("size field"));
  waste_engine_options_init(&options, sizeof options);
  options.budget_bytes = 1;
  CHECK(waste_engine_open(model.path().c_str(), &options, nullptr, &engine, nullptr) == WASTE_OUT_OF_MEMORY);
  CHECK(engine == nullptr);

  options.budget_bytes = 0;
  options.context = 2;
  const CSession session = new_session(open_engine(model, &options));
  CHECK(waste_session_prefill(session.get(), prompt.data(), 3, nullptr, nullptr) == WASTE_CONTEXT_FULL);
  CHECK(waste_session_prefill(session.get(), nullptr, 2, nullptr, nullptr) == WASTE_INVALID_ARGUMENT);
  CHECK(waste_session_prefill(session.get(), prompt.data(), 2, nullptr, nullptr) == WASTE_OK);
}

TEST_CASE("structs from an older or a newer header work") {
  const TinyModel model;
  const auto plan_with = [&](const waste_engine_options* options, waste_memory_plan& out) {
    return waste_plan(model.path().c_str(), options, &out, nullptr);
  };
  const MemoryPlan expected = plan(model.path(), {.budget_bytes = 1 << 30});

  const waste_engine_options older{.size = offsetof(waste_engine_options, cache_bytes), .budget_bytes = 1 << 30};
  waste_memory_plan short_plan{.size = offsetof(waste_memory_plan, trunk_bytes), .trunk_bytes = 99};
  REQUIRE(plan_with(&older, short_plan) == WASTE_OK);
  CHECK(short_plan.budget_bytes == expected.budget_bytes);
  CHECK(short_plan.floor_bytes == expected.floor_bytes);
  CHECK(short_plan.trunk_bytes == 99);

  struct {
    waste_engine_options known;
    std::uint64_t added = 1;
  } newer;
  waste_engine_options_init(&newer.known, sizeof newer);
  CHECK(plan_with(&newer.known, short_plan) == WASTE_OK);
  newer.added = 1;
  CHECK(plan_with(&newer.known, short_plan) == WASTE_UNSUPPORTED);

  waste_model_info info{.size = sizeof info};
  REQUIRE(waste_describe(model.path().c_str(), &info, nullptr) == WASTE_OK);
  CHECK(std::string(info.architecture) == "kimi-linear");
  CHECK(info.experts == 8);
}

TEST_CASE("a buffer that is too small is left alone and learns the size") {
  const TinyModel model;
  const CEngine engine = open_engine(model);
  std::array<std::int32_t, 3> tokens{};
  std::size_t count = 0;
  CHECK(waste_tokenize(engine.get(), "a\0c", 3, 0, tokens.data(), 2, &count, nullptr) == WASTE_BUFFER_TOO_SMALL);
  CHECK(count == 3);
  CHECK(tokens[0] == 0);
  REQUIRE(waste_tokenize(engine.get(), "a\0c", 3, 0, tokens.data(), 3, &count, nullptr) == WASTE_OK);
  std::string text(3, ' ');
  REQUIRE(waste_detokenize(engine.get(), tokens.data(), 3, text.data(), 3, &count, nullptr) == WASTE_OK);
  CHECK(text == std::string("a\0c", 3));
}

TEST_CASE("a callback or a stop ends a reply, and a saved session goes on alike") {
  const TinyModel model;
  const CSession session = new_session(open_engine(model));
  const CStop stop(waste_stop_create(), waste_stop_destroy);
  waste_stop_request(stop.get());
  CHECK(waste_session_prefill(session.get(), prompt.data(), 3, stop.get(), nullptr) == WASTE_CANCELLED);
  REQUIRE_FALSE(logits_after(session.get(), prompt).empty());
  REQUIRE(waste_session_save(session.get(), (model / "saved").c_str(), nullptr) == WASTE_OK);

  waste_generate_options options;
  waste_generate_options_init(&options, sizeof options);
  options.ignore_end_token = 1;
  const Collected first = collect(session, &options, {.enough = 4});
  CHECK(first.tokens.size() == 4);
  CHECK(first.reason == WASTE_STOP_CANCELLED);
  CHECK(collect(session, &options, {}, stop.get()).reason == WASTE_STOP_CANCELLED);
  REQUIRE(waste_session_load(session.get(), (model / "saved").c_str(), nullptr) == WASTE_OK);
  CHECK(collect(session, &options, {.enough = 4}).tokens == first.tokens);
}

TEST_CASE("two models run at once in one process, each with the logits it gives alone") {
  const std::array<TinyModel, 2> models{TinyModel(tiny_k3), TinyModel(tiny_granite_moe)};
  const auto evaluate = [](const CSession& session, std::vector<std::vector<float>>& results) {
    for (Token first = 0; first < 12; ++first) results.push_back(logits_after(session.get(), std::array{first, 9, 8}));
  };
  std::array<std::vector<std::vector<float>>, 2> alone;
  std::array<std::vector<std::vector<float>>, 2> together;
  for (std::size_t i = 0; i < 2; ++i) evaluate(new_session(open_engine(models[i])), alone[i]);

  const std::array sessions{new_session(open_engine(models[0])), new_session(open_engine(models[1]))};
  std::thread other([&] { evaluate(sessions[0], together[0]); });
  evaluate(sessions[1], together[1]);
  other.join();
  CHECK_FALSE(alone[0].back().empty());
  CHECK(alone[0] != alone[1]);
  CHECK(together == alone);
}

}  // namespace waste::test
