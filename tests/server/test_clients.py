"""The official clients, unchanged."""

import anthropic
import openai
import pytest
from harness import Server, chat

ASK = {"model": "tiny", **chat("hello")}


def test_plain_and_streamed_chat_agree_in_both_protocols(gpt, claude):
    plain = gpt.chat.completions.create(**ASK)
    text = plain.choices[0].message.content
    assert text and plain.choices[0].finish_reason == "length" and plain.usage.completion_tokens == 8

    assert "".join(c.choices[0].delta.content or "" for c in gpt.chat.completions.create(**ASK, stream=True)) == text
    with gpt.chat.completions.stream(**ASK, stream_options={"include_usage": True}) as stream:
        for _ in stream:
            pass
        assert stream.current_completion_snapshot.choices[0].message.content == text
        assert stream.current_completion_snapshot.usage.total_tokens == plain.usage.total_tokens

    with claude.messages.stream(**ASK) as stream:
        streamed = stream.get_final_message()
    for message in (claude.messages.create(**ASK), streamed):
        assert [block.text for block in message.content] == [text]
        assert message.stop_reason == "max_tokens"
        assert message.usage.input_tokens + message.usage.cache_read_input_tokens == plain.usage.prompt_tokens
    assert (
        claude.messages.count_tokens(model="tiny", messages=ASK["messages"]).input_tokens == plain.usage.prompt_tokens
    )


def test_a_stop_string_ends_the_reply_unseen(gpt, claude):
    text = gpt.chat.completions.create(**ASK).choices[0].message.content
    stop = text[3:9]
    choice = gpt.chat.completions.create(**ASK, stop=stop).choices[0]
    assert (choice.message.content or "", choice.finish_reason) == (text[: text.index(stop)], "stop")
    message = claude.messages.create(**ASK, stop_sequences=[stop])
    assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", stop)


def test_logprobs_describe_the_greedy_tokens(gpt):
    choice = gpt.chat.completions.create(**ASK, logprobs=True, top_logprobs=3).choices[0]
    tokens = choice.logprobs.content
    assert b"".join(bytes(token.bytes) for token in tokens).decode(errors="replace") == choice.message.content
    for token in tokens:
        assert 0 > token.logprob == token.top_logprobs[0].logprob >= token.top_logprobs[2].logprob


def test_completions_stream_and_repeat_with_a_seed(gpt):
    ask = {"model": "tiny", "prompt": "abc", "max_tokens": 8, "temperature": 1.5}
    text = gpt.completions.create(**ask, seed=1).choices[0].text
    assert "".join(chunk.choices[0].text for chunk in gpt.completions.create(**ask, seed=1, stream=True)) == text
    assert gpt.completions.create(**ask, seed=2).choices[0].text != text
    assert len(gpt.completions.create(**ask, seed=1, logprobs=2).choices[0].logprobs.top_logprobs[0]) == 2


def test_several_choices_are_those_of_consecutive_seeds(gpt):
    ask = {**ASK, "temperature": 1.5}
    singly = [gpt.chat.completions.create(**ask, seed=seed) for seed in (7, 8, 9)]
    texts = [reply.choices[0].message.content for reply in singly]
    together = gpt.chat.completions.create(**ask, seed=7, n=3)
    assert len(set(texts)) == 3
    assert [(choice.index, choice.message.content) for choice in together.choices] == list(enumerate(texts))
    assert together.usage.prompt_tokens == singly[0].usage.prompt_tokens
    assert together.usage.completion_tokens == sum(reply.usage.completion_tokens for reply in singly)
    with gpt.chat.completions.stream(**ask, seed=7, n=3) as stream:
        for _ in stream:
            pass
        streamed = stream.current_completion_snapshot.choices
    assert [(choice.message.content, choice.finish_reason) for choice in streamed] == [(t, "length") for t in texts]


def test_a_replys_counters_are_its_own(gpt):
    gpt.chat.completions.create(model="tiny", **chat("counted", max_tokens=30))
    reply = gpt.chat.completions.create(model="tiny", **chat("counted again", max_tokens=2))
    counters, usage = reply.waste, reply.usage
    ready = counters["experts_hit"] + counters["experts_prefetched"]
    steps = usage.prompt_tokens - usage.prompt_tokens_details.cached_tokens + 1
    assert counters["tokens_generated"] == 2
    assert ready + counters["experts_missed"] == steps * 2 * 2  # two experts in each of two layers
    assert counters["expert_hit_rate"] == pytest.approx(ready / (ready + counters["experts_missed"]))


def test_no_tokens_fill_the_prompt_cache(claude):
    ask = {"model": "tiny", "system": "warm me up " * 10, "messages": ASK["messages"]}
    warming = claude.messages.create(**ask, max_tokens=0)
    assert (warming.content, warming.stop_reason, warming.usage.output_tokens) == ([], "max_tokens", 0)
    assert warming.usage.input_tokens > 100
    assert claude.messages.create(**ask, max_tokens=1).usage.input_tokens <= 1


def test_the_servers_sampling_flags_are_for_what_a_request_leaves_out(model):
    with Server(model, "--temp", "2") as server:
        claude, gpt = server.anthropic(), server.openai()
        replies = [claude.messages.create(**ASK) for _ in range(3)]  # of no block, if an end token is drawn first
        assert len({"".join(block.text for block in reply.content) for reply in replies}) > 1
        assert (
            len({gpt.chat.completions.create(**ASK, temperature=0).choices[0].message.content for _ in range(3)}) == 1
        )


def test_models(gpt, claude):
    (entry,) = claude.models.list()
    assert (entry.type, entry.display_name, entry.max_input_tokens) == ("model", "tiny", 512)
    assert entry.created_at.timestamp() == gpt.models.retrieve("tiny").created
    assert [entry.id for entry in gpt.models.list()] == ["tiny"]
    assert gpt.models.retrieve("tiny").waste["ctx_max"] == 512
    with pytest.raises(openai.NotFoundError):
        gpt.models.retrieve("other")


def test_errors_are_typed(gpt, claude):
    with pytest.raises(openai.BadRequestError) as refusal:
        gpt.chat.completions.create(**ASK, temperature=9)
    assert refusal.value.param == "temperature"
    with pytest.raises(openai.BadRequestError) as refusal:
        gpt.chat.completions.create(model="tiny", **chat("x" * 600), stream=True)
    assert refusal.value.code == "context_length_exceeded"
    counted = claude.messages.count_tokens(model="tiny", messages=chat("x" * 600)["messages"]).input_tokens
    with pytest.raises(anthropic.BadRequestError, match=f"prompt is too long: {counted} tokens > 511"):
        claude.messages.create(model="tiny", **chat("x" * 600))
    with pytest.raises(anthropic.RequestTooLargeError):
        claude.messages.create(model="tiny", **chat("x" * 5_000_000))


def test_a_key_guards_all_but_health(model):
    with Server(model, "--api-key", "secret") as server:
        assert openai.OpenAI(base_url=f"{server.url}/v1", api_key="secret").chat.completions.create(**ASK).choices
        assert anthropic.Anthropic(base_url=server.url, api_key="secret").messages.create(**ASK).content
        with pytest.raises(openai.AuthenticationError):
            openai.OpenAI(base_url=f"{server.url}/v1", api_key="secretsecret").chat.completions.create(**ASK)
        with pytest.raises(anthropic.AuthenticationError):
            anthropic.Anthropic(base_url=server.url, api_key="secre").messages.create(**ASK)
        assert [server.call(path).status for path in ("/health", "/metrics", "/v1/models")] == [200, 401, 401]
