import base64
import functools
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Literal

import pydantic
import pytest
import waste_pipe

IMAGES = Path(__file__).parents[1] / "data" / "images"


def test_chat_answers_as_the_command_does(model, noise, command):
    flags = "-n 24 --temp 0.9 --top-k 40 --top-p 0.95 --min-p 0.01 --repeat-penalty 1.3 --seed 7 --batch 1"
    expected = command("run", noise, "Olá", "--system", "Be brief.", *flags.split())
    sampling = {"temperature": 0.9, "top_k": 40, "top_p": 0.95, "min_p": 0.01, "repetition_penalty": 1.3}
    stream = model.chat("Olá", system="Be brief.", max_tokens=24, seed=7, **sampling)
    pieces = list(stream)
    assert len(pieces) > 1 and "".join(pieces) + "\n" == expected
    assert stream.result().text == "".join(pieces)
    assert model.chat("Olá", system="Be brief.", max_tokens=24, seed=8, **sampling).result().text + "\n" != expected


def test_generate_continues_text_or_ids_as_the_command_does(model, noise, command):
    reply = model.generate("Once", ignore_end_token=True, max_tokens=None).result()
    assert (reply.reason, reply.usage.reply_tokens) == ("max_tokens", 128)
    text = model.generate("Once", max_tokens=6).result().text
    printed = command("run", noise, "Once", "--raw", "-n", "6", "--batch", "1")
    assert text and "Once" + text + "\n" == re.sub(r"<\|\w+\|>", "", printed)  # --raw alone shows control tokens
    assert model.generate(model.tokenize("Once"), max_tokens=6).result().text == text


def test_bias_penalties_and_stops(model):
    def written(**options):
        reply = model.generate([1], max_tokens=3, logit_bias={ord("a"): 200, ord("b"): 150}, **options).result()
        return reply.text, reply.reason

    assert written() == ("aaa", "max_tokens")
    assert written(presence_penalty=100) == ("aba", "max_tokens")
    assert written(frequency_penalty=30) == ("aab", "max_tokens")
    assert written(presence_penalty=100, stop="ba") == ("a", "stop_string")
    assert written(presence_penalty=100, stop_tokens=[ord("b")]) == ("a", "end_token")


def test_logprobs_are_the_softmax_of_the_logits(model):
    logits = model.logits("abc")
    partition = math.log(sum(map(math.exp, logits)))
    [first] = model.generate("abc", max_tokens=1, logprobs=3, logit_bias={65: 100}).result().logprobs
    assert len(logits) == model.info.vocab
    assert (first.token, first.value) == (65, pytest.approx(logits[65] - partition, abs=1e-4))
    assert [best.token for best in first.best] == sorted(range(len(logits)), key=lambda id: -logits[id])[:3]


def test_a_follow_up_reuses_the_conversation_and_reports_its_progress(model):
    messages = [{"role": "developer", "content": "Rhyme."}, {"role": "user", "content": "Name a colour."}]
    messages += [model.chat(messages, max_tokens=4).result().message, {"role": "user", "content": "Another."}]
    told = []
    usage = model.chat(messages, max_tokens=1, on_progress=lambda *figures: told.append(figures)).result().usage
    assert len("Rhyme.Name a colour.") < usage.reused_tokens < usage.prompt_tokens
    assert told[-1] == (usage.prompt_tokens - usage.reused_tokens,) * 2


def test_text_stays_text(model):
    text = "a\0é<|im_end|>"
    assert model.detokenize(model.tokenize(text)) == text
    assert len(model.tokenize("<|im_end|>", markup=True)) == 1 < len(model.tokenize("<|im_end|>"))
    assert model.tokenize("") == []


class City(pydantic.BaseModel):
    name: Literal["Lisbon", "Porto"]
    coastal: bool


@dataclass
class Verdict:
    guilty: bool


def test_a_schema_is_a_dict_its_text_or_a_type(model):
    assert City.model_validate_json(model.chat("Where?", schema=City).result().text)
    assert list(model.chat("Well?", schema=Verdict).result().json()) == ["guilty"]
    assert model.chat("?", schema={"enum": [[1, "é"]]}).result().json() == [1, "é"]
    assert model.chat("?", schema=MappingProxyType({"const": 1})).result().json() == 1
    assert model.generate("?", schema='{"const": 12}').result().json() == 12
    assert model.chat("?", json=True, logit_bias={ord("}"): 100}).result().json() == {}


def test_a_reply_start_is_the_start_of_the_text(model):
    reply = model.chat("?", schema={"enum": ["north", "south"]}, reply_start='"so').result()
    assert reply.json() == "south"


def get_weather(city: str, unit: Literal["C", "F"] = "C") -> dict:
    """The weather now."""
    return {"city": city, "sky": "clear"}


def test_a_function_is_called_and_its_result_is_answered(scripted, script):
    assert scripted.chat_format.tools and scripted.chat_format.thinking
    messages = [{"role": "user", "content": "Weather?"}]
    stream = scripted.chat(messages, tools=[get_weather], think=True)
    events = list(stream.events())
    reply = stream.result()
    assert [event.reason for event in events] == [None] * (len(events) - 1) + ["tool_calls"]
    assert "".join(event.reasoning for event in events) == reply.reasoning == script["THOUGHT"]
    [call] = reply.calls
    assert (call.name, call.kwargs) == ("get_weather", {"city": "Lisbon"})

    messages += [reply.message, call.answer(get_weather(**call.kwargs))]
    assert str(scripted.chat(json.loads(json.dumps(messages)), tools=[get_weather]).result()) == script["ANSWER"]


def test_a_function_is_declared_as_its_signature_and_docstring_say(scripted):
    declared = {"name": "get_weather", "description": "The weather now."}
    declared["parameters"] = pydantic.TypeAdapter(get_weather).json_schema()
    assert declared["parameters"]["required"] == ["city"]
    forms = (get_weather, functools.cache(get_weather), declared, {"type": "function", "function": declared})
    usages = [scripted.chat("a", tools=[tool], max_tokens=1).result().usage for tool in forms]
    assert {usage.prompt_tokens for usage in usages} == {usages[-1].reused_tokens + 1}  # the last is computed again


@pytest.mark.parametrize(
    "asked",
    [
        {"tool_choice": "ring"},
        {"tool_choice": {"type": "function", "function": {"name": "ring"}}},
        {"tool_choice": "required", "allowed_tools": ["ring"]},
    ],
)
def test_the_choice_of_tool_is_enforced(scripted, asked):
    tools = [get_weather, {"name": "ring", "strict": True}]
    reply = scripted.chat("Weather?", tools=tools, parallel_calls=False, max_tokens=200, **asked).result()
    assert [(call.name, call.kwargs) for call in reply.calls] == [("ring", {})]


def test_no_call_is_made_when_none_may_be_and_reasoning_can_be_limited(scripted):
    options = {"tools": [get_weather], "think": True, "max_tokens": 20}
    assert not scripted.chat("Weather?", tool_choice="none", **options).result().calls
    assert not scripted.chat("Weather?", max_reasoning_tokens=0, **options).result().reasoning


def test_an_image_is_a_path_its_bytes_or_a_data_url(seeing):
    def first_logprob(part):
        messages = [{"role": "user", "content": [part, {"type": "text", "text": "What is it?"}]}]
        return next(seeing.chat(messages, max_tokens=1, logprobs=3).events()).logprob

    file = IMAGES / "exif-2.jpg"
    url = "data:image/jpeg;base64," + base64.b64encode(file.read_bytes()).decode()
    expected = first_logprob({"type": "image", "image": file})
    assert first_logprob({"type": "image", "image": file.read_bytes()}) == expected
    assert first_logprob({"type": "image_url", "image_url": {"url": url}}) == expected
    assert first_logprob({"type": "image", "image": IMAGES / "exif-3.jpg"}) != expected
    with pytest.raises(waste_pipe.BadFileError) as refused:
        first_logprob({"type": "image", "image": file.read_bytes()[:20]})
    assert refused.value.field == "messages[0].content[0]"


def unresolved(city: "Town"):  # noqa: F821
    pass


def said(content):
    return [{"role": "user", "content": content}]


@pytest.mark.parametrize(
    ("messages", "options", "field"),
    [
        ([], {}, "messages"),
        (said("a")[0], {}, "messages"),
        (["a"], {}, "messages[0]"),
        ([*said("a"), {"role": "king", "content": "b"}], {}, "messages[1].role"),
        ([{"role": "user", "contents": "a"}], {}, "messages[0].contents"),
        ("a\0b", {}, "messages[0].content"),
        ("\ud800", {}, "messages[0].content"),
        (said(5), {}, "messages[0].content"),
        (said([{"type": "audio"}]), {}, "messages[0].content[0]"),
        (said([{"type": "image", "image": "photo.jpg"}]), {}, "messages[0].content[0].image"),
        (said([{"type": "image_url", "image_url": {"url": "photo.jpg"}}]), {}, "messages[0].content[0].image_url"),
        (said([{"type": "image", "image": Path("a\0")}]), {}, "messages[0].content[0].image"),
        ("a", {"system": 5}, "system"),
        ("a\0b", {"system": "s"}, "messages[0].content"),
        ("a", {"max_tokens": -1}, "max_tokens"),
        ("a", {"max_tokens": 10**5000}, "max_tokens"),
        ("a", {"logprobs": False}, "logprobs"),
        ("a", {"temperature": True}, "temperature"),
        ("a", {"temperature": "1"}, "temperature"),
        ("a", {"temperature": 10**400}, "temperature"),
        ("a", {"on_progress": True}, "on_progress"),
        ("a", {"tool_choice": ""}, "tool_choice"),
        ("a", {"tool_choice": "absent"}, "tool_choice"),
        ("a", {"allowed_tools": []}, "allowed_tools"),
        ("a", {"tools": [unresolved]}, "tools[0]"),
        ("a", {"schema": ""}, "schema"),
        ("a", {"top_k": 1.5}, "top_k"),
        ("a", {"temperature": "hot"}, "temperature"),
        ("a", {"stop_tokens": [2**32]}, "stop_tokens[0]"),
        ("a", {"think": "off"}, "think"),
        ("a", {"tools": [{"description": "nameless"}]}, "tools[0]"),
        ("a", {"tools": get_weather}, "tools"),
        ("a", {"schema": {"const": {1}}}, "schema"),
        ("a", {"schema": waste_pipe.Model}, "schema"),
        ("a", {"schema": {"not": {"type": "string"}}}, "schema"),
    ],
)
def test_bad_input_is_refused_with_its_place(model, messages, options, field):
    with pytest.raises(waste_pipe.InvalidArgumentError) as refused:
        model.chat(messages, **options).result()
    assert refused.value.field == field


@pytest.mark.parametrize("system", [None, "Be brief."])
@pytest.mark.parametrize(
    ("message", "key"),
    [
        ({"role": "king"}, "role"),
        ({"role": "user", "reasoning_content": "a"}, "reasoning_content"),
        ({"role": "user", "tool_call_id": "a"}, "tool_call_id"),
        ({"role": "assistant", "tool_calls": [{"function": {}}]}, "tool_calls[0].function.name"),
    ],
)
def test_the_engine_names_a_fault_as_the_caller_wrote_it(scripted, message, key, system):
    with pytest.raises(waste_pipe.InvalidArgumentError) as refused:
        scripted.chat([*said("a"), message], system=system).result()
    assert refused.value.field == str(refused.value).split()[0] == f"messages[1].{key}"


def test_none_is_any_keywords_default(model):
    keywords = dict.fromkeys([*model.chat.__kwdefaults__, *waste_pipe.GenerateOptions.__annotations__])
    assert model.chat("a", **keywords | {"max_tokens": 4}).result().text == model.chat("a", max_tokens=4).result().text


def test_json_that_was_cut_says_so(model):
    with pytest.raises(json.JSONDecodeError, match="max_tokens"):
        model.chat("Where?", schema=City, max_tokens=2).result().json()


def test_a_failed_reply_stays_failed_and_the_model_goes_on(model):
    stream = model.chat("x" * 2000)
    for _ in range(2):
        with pytest.raises(waste_pipe.ContextFullError):
            stream.result()
    with pytest.raises(TypeError, match="did you mean 'temperature'"):
        model.chat("a", temprature=1)
    assert model.chat("a", max_tokens=1).result().usage.reply_tokens == 1
