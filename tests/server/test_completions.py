"""/v1/completions, as evaluation harnesses and editors use it."""

import math

import openai
import pytest
from scripted import ANSWER, TOKENS

ROUTE = "/v1/completions"


def test_an_echo_has_the_logprobs_that_generation_gave_the_same_tokens(gpt, server):
    prompt = server.json("/tokenize", {"prompt": "abc"})["tokens"]
    bias = {str(ord("q")): 100}  # so that the reply's ids are known
    reply = gpt.completions.create(model="m", prompt=prompt, max_tokens=3, logprobs=2, logit_bias=bias).choices[0]
    assert reply.text == "qqq"
    whole = [*prompt, *[ord("q")] * 3]
    echo = gpt.completions.create(model="m", prompt=whole, max_tokens=0, logprobs=2, echo=True).choices[0]
    assert echo.text == server.json("/detokenize", {"tokens": whole})["prompt"] == "".join(echo.logprobs.tokens)
    assert (echo.logprobs.token_logprobs[0], echo.logprobs.top_logprobs[0]) == (None, None)
    assert echo.logprobs.token_logprobs[-3:] == reply.logprobs.token_logprobs
    assert echo.logprobs.top_logprobs[-3:] == reply.logprobs.top_logprobs
    assert echo.logprobs.text_offset[-1] == len(echo.text) - 1


def test_an_echo_has_an_entry_for_every_token_even_an_end_token(scripted):
    ids = [TOKENS.index(token) for token in ("<|im_start|>", "\t", ANSWER)]
    choice = scripted.json(ROUTE, {"prompt": [ids], "echo": True, "logprobs": 1, "max_tokens": 1})["choices"][0]
    assert (choice["text"], choice["finish_reason"]) == (f"<|im_start|>\t{ANSWER}", "stop")
    assert choice["logprobs"]["tokens"] == ["<|im_start|>", "\t", ANSWER, "<|im_end|>"]
    lead = math.sqrt(32)  # of the script's token, over logits of 0
    total = math.log(math.exp(lead) + len(TOKENS) - 1)
    assert choice["logprobs"]["token_logprobs"][1:] == pytest.approx([-total, lead - total, lead - total], abs=0.02)


def test_several_prompts_give_what_each_gives_alone(gpt):
    ask = {"model": "m", "max_tokens": 4, "echo": True, "logprobs": 1, "temperature": 1, "seed": 3, "n": 2}
    prompts = ["first", "and second"]
    alone = [choice for prompt in prompts for choice in gpt.completions.create(prompt=prompt, **ask).choices]
    together = gpt.completions.create(prompt=prompts, **ask).choices
    assert [(c.index, c.text, c.logprobs) for c in together] == [(i, c.text, c.logprobs) for i, c in enumerate(alone)]
    assert together[2].text.startswith("and second")
    texts, endings = [""] * 4, []
    for chunk in gpt.completions.create(prompt=prompts, **ask, stream=True):
        (choice,) = chunk.choices
        texts[choice.index] += choice.text
        endings += [choice.index] if choice.finish_reason else []
    assert (texts, endings) == ([choice.text for choice in alone], [0, 1, 2, 3])


def test_control_tokens_are_read_and_written(scripted):
    reply = scripted.json(ROUTE, {"prompt": "<|im_start|>a\n", "stop": "</think>"})
    assert (reply["usage"]["prompt_tokens"], reply["choices"][0]["text"]) == (3, "<think>I need the weather.")
    assert scripted.json("/tokenizer_info")["eos_token"] == "<|im_end|>"


def test_penalties_end_a_run_of_one_token(scripted):
    def text(**fields):
        return scripted.json(ROUTE, {"prompt": "X", "max_tokens": 6, **fields})["choices"][0]["text"]

    assert text() == "XXXXXX"
    assert text(frequency_penalty=2, presence_penalty=2).count("X") == 2  # from a lead of 5.7
    assert "X" not in text(logit_bias={str(ord("X")): -100})


def test_a_batch_may_have_more_ids_than_a_body_may_have_other_values(scripted):
    reply = scripted.json(ROUTE, {"prompt": [[65] * 200] * 300, "max_tokens": 0})
    assert (len(reply["choices"]), reply["usage"]["prompt_tokens"]) == (300, 60_000)


@pytest.mark.parametrize(
    ("prompt", "param"),
    [([1, 10**6], "prompt"), ([[1], [2, -1]], "prompt[1][1]"), ([], "prompt"), (["a", ""], "prompt[1]")],
)
def test_a_bad_prompt_is_refused_before_a_stream_begins(gpt, prompt, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        gpt.completions.create(model="m", prompt=prompt, stream=True)
    assert refusal.value.param == param
