"""Ollama's official client, unchanged."""

import json
from datetime import datetime, timedelta, timezone

import ollama
import pytest
from harness import CHAT, Server, chat
from scripted import ANSWER, THOUGHT

HELLO = [{"role": "user", "content": "hello"}]
BRIEF = {"num_predict": 8}


@pytest.fixture(scope="module")
def stored(store):
    with Server(None, "--store", store, "--batch", "1", "--ctx", "1024") as running:
        yield running


@pytest.fixture
def client(stored):
    with ollama.Client(stored.url) as made:
        yield made


def test_models_are_listed_and_shown_without_being_loaded(store):
    with Server(None, "--store", store) as server, ollama.Client(server.url) as client:
        models = client.list().models
        assert [model.model for model in models] == ["one", "two"]
        assert models[0].size > 0 and models[0].digest != models[1].digest and models[0].details.family
        shown = client.show("one:latest")
        assert shown.modelinfo[f"{shown.modelinfo['general.architecture']}.expert_count"] == 32
        assert "completion" in shown.capabilities and "vision" not in shown.capabilities
        assert client.pull("one").status == "success"
        assert client.ps().models == []
        assert server.call("/", method="HEAD").status == 200 and server.json("/api/version")["version"]


def test_chat_and_generate_agree_with_each_other_and_with_openai(stored, client):
    options = {**BRIEF, "temperature": 1.5, "seed": 7, "top_k": 50}
    theirs = stored.json(CHAT, chat("hello", model="one", temperature=1.5, seed=7, top_k=50))
    text = theirs["choices"][0]["message"]["content"]
    assert text != client.chat("one", HELLO, options=BRIEF).message.content

    whole = client.chat("one:latest", HELLO, options=options)
    assert (whole.model, whole.message.content, whole.done_reason) == ("one:latest", text, "length")
    assert (whole.prompt_eval_count, whole.eval_count) == (theirs["usage"]["prompt_tokens"], 8)
    assert whole.total_duration >= whole.eval_duration > 0
    parts = list(client.chat("one", HELLO, options=options, stream=True))
    assert "".join(part.message.content for part in parts) == text
    assert [part.done for part in parts] == [False] * (len(parts) - 1) + [True]
    assert client.generate("one", "hello", options=options).response == text
    assert "".join(part.response for part in client.generate("one", "hello", options=options, stream=True)) == text
    assert (
        client.generate("one", "hello", options={**options, "stop": [text[-2:]]}).response == text.split(text[-2:])[0]
    )


def test_generate_goes_on_from_its_context_and_continues_raw_text(stored, client):
    first = client.generate("one", "héllo", system="Be brief.", options=BRIEF)
    second = client.generate("one", "more", context=first.context, options=BRIEF)
    texts = {"system": "Be brief.", "user": "héllo", "assistant": first.response}
    messages = [{"role": role, "content": text} for role, text in [*texts.items(), ("user", "more")]]
    same = client.chat("one", messages, options=BRIEF)
    assert (second.response, second.prompt_eval_count) == (same.message.content, same.prompt_eval_count)

    completion = stored.json("/v1/completions", {"model": "one", "prompt": "abc", "max_tokens": 8})
    raw = client.generate("one", "abc", raw=True, options=BRIEF, logprobs=True, top_logprobs=2)
    assert raw.response == completion["choices"][0]["text"]
    assert [len(token.top_logprobs) for token in raw.logprobs] == [2] * 8


@pytest.mark.parametrize("stream", [False, True])
def test_a_whole_tool_loop_with_reasoning(scripted, stream):
    def get_weather(city: str) -> str:
        """The weather in a city."""
        return f"sun in {city}"

    def ask(messages):
        reply = client.chat("scripted", messages, tools=[get_weather], think=True, stream=stream)
        parts = [part.message for part in (reply if stream else [reply])]
        texts = {key: "".join(part.get(key) or "" for part in parts) for key in ("content", "thinking")}
        return ollama.Message(
            role="assistant", tool_calls=[c for part in parts for c in part.tool_calls or []], **texts
        )

    with ollama.Client(scripted.url) as client:
        assert {"tools", "thinking"} <= set(client.show("scripted").capabilities)
        asked = ask(HELLO)
        (call,) = (call.function for call in asked.tool_calls)
        assert (asked.thinking, call.name, call.arguments) == (THOUGHT, "get_weather", {"city": "Lisbon"})
        result = {"role": "tool", "tool_name": call.name, "content": get_weather(**call.arguments)}
        assert ask([*HELLO, asked, result]).content == ANSWER


def test_a_format_is_enforced(client):
    enough = {"num_predict": 200}
    schema = {
        "type": "object",
        "properties": {"fit": {"type": "boolean"}},
        "required": ["fit"],
        "additionalProperties": False,
    }
    assert json.loads(client.chat("one", HELLO, format=schema, think=False, options=enough).message.content)["fit"] in (
        True,
        False,
    )
    assert json.loads(client.generate("one", "a", format=schema, raw=True, options=enough).response)["fit"] in (
        True,
        False,
    )


def test_an_empty_request_loads_or_unloads_and_keep_alive_is_honoured(client):
    assert client.generate("two", keep_alive="3h").done_reason == "load"
    (running,) = client.ps().models
    assert (running.model, running.context_length) == ("two", 1024)
    assert running.expires_at > datetime.now(timezone.utc) + timedelta(hours=2)
    assert client.chat("one", keep_alive=0).done_reason == "unload"
    assert [model.model for model in client.ps().models] == ["two"]
    client.generate("two", keep_alive=0)
    assert client.ps().models == []


@pytest.mark.parametrize(
    "call, status, words",
    [
        (lambda client: client.chat("absent", HELLO), 404, "one, two"),
        (lambda client: client.show("absent"), 404, "not found"),
        (lambda client: client.pull("absent"), 404, "waste-pipe pull"),
        (lambda client: list(client.generate("one", "x" * 2000, stream=True)), 400, "too long"),
        (lambda client: client.generate("one", "a", options={"top_p": 7}), 400, "options.top_p"),
        (lambda client: client.generate("one", "a", context=[5, 6]), 400, "context"),
        (lambda client: client.generate("one", "a", suffix="b"), 400, "suffix"),
        (lambda client: client.generate("one", "a", images=[b"no image"]), 400, "images[0]"),
        (lambda client: client.generate("one", "a", keep_alive="soon"), 400, "keep_alive"),
        (lambda client: client.embed("one", "a"), 501, "embeddings"),
        (lambda client: client.delete("one"), 501, "rm"),
    ],
)
def test_errors_reach_the_client(client, call, status, words):
    with pytest.raises(ollama.ResponseError) as caught:
        call(client)
    assert caught.value.status_code == status and words in caught.value.error


def test_a_server_of_one_model_takes_any_name_and_wants_its_key(model):
    with Server(model, "--api-key", "k") as server:
        with ollama.Client(server.url, headers={"Authorization": "Bearer k"}) as client:
            assert [model.model for model in client.list().models] == ["tiny"]
            assert client.chat("any", HELLO, options=BRIEF, keep_alive=0).eval_count == 8
            assert client.show("any").details.format == "waste"
            assert client.ps().models[0].model == "tiny"
        for path, body in [("/api/tags", None), ("/api/version", None), ("/api/chat", {}), ("/api/show", {})]:
            assert server.call(path, body).status == 401
