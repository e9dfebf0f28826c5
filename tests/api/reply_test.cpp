#include <algorithm>
#include <string>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/tiny_models.hpp"
#include "waste/engine.hpp"

namespace waste::test {
namespace {

const Conversation greeting{.messages = {{.role = "user", .text = "hi"}}};

template <class Body>
std::string field_refused(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.field();
  }
  return "accepted";
}

TEST_CASE("a reply's events add up to it, and its tokens are those of generate()") {
  const TinyModel model(tiny_k3);
  const Engine engine(model.path(), {.context = 256, .sessions = 2});
  Conversation conversation = greeting;
  conversation.thinking = GENERATE(false, true);
  Session session(engine);
  Reply sum;
  std::vector<std::optional<StopReason>> reasons;
  const Reply reply = session.reply(conversation, {.max_tokens = 6, .logprobs = 2}, [&](const ReplyEvent& event) {
    sum.reasoning += event.reasoning;
    sum.text += event.text;
    sum.logprobs.insert(sum.logprobs.end(), event.logprobs.begin(), event.logprobs.end());
    sum.usage = event.usage;
    reasons.push_back(event.reason);
  });
  CHECK(sum.text == reply.text);
  CHECK(sum.reasoning == reply.reasoning);
  CHECK(reply.reasoning.empty() != conversation.thinking);
  CHECK(reasons.back() == reply.reason);
  CHECK(std::count(reasons.begin(), reasons.end() - 1, std::nullopt) + 1 == std::ssize(reasons));
  CHECK(sum.usage.reply_tokens == reply.tokens.size());

  const Prompt prompt = engine.tokenizer().render(conversation);
  CHECK(reply.usage.prompt_tokens == prompt.tokens.size());
  Session plain(engine);
  plain.prefill(prompt);
  REQUIRE_FALSE(sum.logprobs.empty());
  CHECK(sum.logprobs[0].chosen.value == logprob(plain.logits(), reply.tokens[0]));
  CHECK(sum.logprobs[0].best.at(1).token == top_logprobs(plain.logits(), 2).at(1).token);
  CHECK(plain.generate({.max_tokens = reply.tokens.size()}).tokens == reply.tokens);
}

TEST_CASE("a follow-up reuses the conversation so far") {
  const TinyModel model;
  const Engine engine(model.path(), {.context = 128, .snapshots = true});
  Session session(engine);
  Conversation conversation = greeting;
  const Reply first = session.reply(conversation, {.max_tokens = 2});
  CHECK(first.usage.reused_tokens == 0);
  conversation.messages.insert(conversation.messages.end(), {first.message(), {.role = "user", .text = "and?"}});
  CHECK(session.reply(conversation, {.max_tokens = 1}).usage.reused_tokens >=
        engine.tokenizer().render(greeting).boundaries.back());
}

TEST_CASE("by default only the end of the context cuts a reply") {
  const TinyModel model(tiny_olmoe);
  const Engine engine(model.path(), {.context = 140});
  Session session(engine);
  const Reply reply = session.reply_to({.tokens = {1}}, {.ignore_end_token = true});
  CHECK(reply.tokens.size() == 139);
  CHECK(reply.reason == StopReason::context_full);
  CHECK_THROWS_WITH(session.reply_to(session.content()), mentions("no room for a reply"));
}

TEST_CASE("a turn that ends with plain text ends the reply, at either level") {
  const TinyModel model(tiny_olmoe);
  const auto with_suffix = [&](const std::string& suffix) {
    write_bytes(model / "chat.json", R"({"user": ["Q", ""], "assistant": ["A", ")" + suffix + R"("]})");
    return Engine(model.path(), {.context = 128});
  };
  const std::string endless = Session(with_suffix("")).reply(greeting, {.max_tokens = 40}).text;
  const std::size_t letter = endless.find_first_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
  REQUIRE(letter != std::string::npos);
  const Engine engine = with_suffix(endless.substr(letter, 1));
  Session session(engine);
  const Reply reply = session.reply(greeting);
  CHECK(reply.text == endless.substr(0, letter));
  CHECK(reply.reason == StopReason::end_token);
  session.prefill(engine.tokenizer().chat_prompt(greeting.messages));
  CHECK(session.generate().reason == StopReason::stop_string);
}

TEST_CASE("a conversation's schema holds after prefill(), however many calls of generate() write the reply") {
  const TinyModel model(GENERATE(tiny_kimi_linear, tiny_qwen3_moe));
  const Engine engine(model.path(), {.context = 1024});
  Conversation conversation = greeting;
  conversation.schema = R"({"const": {"a": [1, 2]}})";
  const Prompt prompt = engine.tokenizer().render(conversation);
  Session session(engine);
  const Reply expected = session.reply_to(prompt);
  REQUIRE_THAT(expected.text, mentions("[1, 2]"));

  session.prefill(prompt);
  const Reply whole = session.generate({.max_tokens = 100});
  CHECK(whole.tokens == expected.tokens);
  CHECK(whole.reason == StopReason::end_token);

  session.prefill(prompt);
  std::vector<Token> tokens;
  while (tokens.size() < expected.tokens.size()) tokens.push_back(session.generate({.max_tokens = 1}).tokens.at(0));
  CHECK(tokens == expected.tokens);
  CHECK(session.generate({.max_tokens = 3, .logit_bias = {{'x', 1000}}}).text == "xxx");
}

TEST_CASE("a required call is enforced after prefill(), and goes on from a reply that was cut") {
  const TinyModel model(tiny_k3);
  const Engine engine(model.path(), {.context = 2048});
  Conversation conversation = greeting;
  conversation.tools = {{.name = "f", .strict = true}};
  conversation.required_tool = "f";
  conversation.parallel_calls = false;
  Session session(engine);
  const Reply expected = session.reply(conversation, {.max_tokens = 200});
  REQUIRE(expected.reason == StopReason::tool_calls);

  std::vector<Token> tokens = session.reply(conversation, {.max_tokens = 3}).tokens;
  for (const Token token : session.generate({.max_tokens = 200}).tokens) tokens.push_back(token);
  CHECK(tokens == expected.tokens);
}

TEST_CASE("a stop ends a reply with its last event, even before the prompt is read") {
  const TinyModel model;
  const Engine engine(model.path(), {.context = 64});
  std::stop_source stop;
  stop.request_stop();
  std::optional<StopReason> told;
  Session(engine).reply(greeting, {}, [&](const ReplyEvent& event) { told = event.reason; }, stop.get_token());
  CHECK(told == StopReason::cancelled);
}

TEST_CASE("an error names the field at fault") {
  const TinyModel model(tiny_k3);
  const Tokenizer tokenizer(model.path());
  const auto refused = [&](const Conversation& conversation) {
    return field_refused([&] { tokenizer.render(conversation); });
  };
  const std::string latin1 = "caf\xE9";
  CHECK(refused({{{"user", "a"}, {"king", "b"}}}) == "messages[1].role");
  CHECK(refused({{{"user", latin1}}}) == "messages[0].text");
  CHECK(refused({{{.role = "user", .parts = {{"a"}, {latin1}}}}}) == "messages[0].parts[1].text");
  CHECK(refused({{{.role = "user", .calls = {{"", "f", "{}"}}}}}) == "messages[0].calls");
  CHECK(refused({{{.role = "assistant", .calls = {{"", "f", latin1}}}}}) == "messages[0].calls[0].arguments");
  CHECK(refused({{{"user", "a", {{"photo", "GIF89a"}}}}}) == "photo");
  CHECK(refused({.tools = {{.name = "f", .parameters = "{"}}}) == "tools[0].parameters");
  CHECK(refused({.tools = {{.json = "[]"}}}) == "tools[0].json");
  CHECK(refused({.tools = {{.name = "f"}}, .required_tool = "g"}) == "required_tool");
  CHECK(refused({.tools = {{.json = R"({"function": {"name": "g"}})"}}, .required_tool = "g"}) == "accepted");
  CHECK(refused({.schema = "nonsense"}) == "schema");
  CHECK(refused({.thinking = true, .effort = "medium"}) == "effort");
  CHECK_THROWS_WITH(tokenizer.encode(latin1), mentions("not valid UTF-8: it has the byte 0xE9 at offset 3"));
  CHECK(field_refused([&] { tokenizer.encode_markup(latin1); }) == "text");
  CHECK_THROWS_WITH(tokenizer.encode(std::string(10'000, 'x'), 100), mentions("too long"));
}

TEST_CASE("a tool is declared alike by its fields and by its JSON") {
  const TinyModel model;
  const Tokenizer tokenizer(model.path());
  const Tool by_json{.json =
                         R"({"type": "function", "function": {"name": "f", "description": "d", "parameters": {}}})"};
  const std::string text = tokenizer.render_text({.tools = {{"f", "d", "{}"}}});
  CHECK_THAT(text, mentions(R"("description":"d")"));
  CHECK(text == tokenizer.render_text({.tools = {by_json}}));
}

}  // namespace
}  // namespace waste::test
