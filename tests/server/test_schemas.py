"""Replies under varied schemas, judged by the jsonschema package. WASTE_SCHEMA_MODEL names another container to try."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from harness import Server, chat

SCHEMAS = (Path(__file__).parents[1] / "data" / "schemas.jsonl").read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="module")
def answering(model: Path) -> Iterator[Server]:
    with Server(os.environ.get("WASTE_SCHEMA_MODEL", model), "--ctx", "2048", "--budget", "2G") as running:
        yield running


def ask(server: Server, schema: Any, seed: int) -> tuple[int, Any]:
    shape = {"type": "json_schema", "json_schema": {"name": "value", "schema": schema, "strict": True}}
    body = chat("Give a short example.", response_format=shape, temperature=1, seed=seed, max_tokens=600)
    if "WASTE_SCHEMA_MODEL" not in os.environ:  # or noise would close a string, or meet "@", only by luck
        body["logit_bias"] = {server.json("/tokenize", {"prompt": text})["tokens"][-1]: 4 for text in '"@'}
    response = server.call("/v1/chat/completions", body)
    return response.status, json.loads(response.data)


@pytest.mark.parametrize("line", range(len(SCHEMAS)))
def test_a_finished_reply_is_valid(answering: Server, line: int) -> None:
    schema = json.loads(SCHEMAS[line])
    choices = (ask(answering, schema, seed)[1]["choices"][0] for seed in range(4))
    finished = next(choice for choice in choices if choice["finish_reason"] == "stop")
    validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER)
    validator.validate(json.loads(finished["message"]["content"]))


def test_other_servers_fields_are_enforced_or_refused(answering: Server) -> None:
    schema = {"const": [7]}
    for fields in (
        {"guided_json": json.dumps(schema)},
        {"json_schema": schema},
        {"structured_outputs": {"json": schema}},
    ):
        ask = chat("x", max_tokens=20, prompt="x", **fields)
        assert answering.json("/v1/chat/completions", ask)["choices"][0]["message"]["content"] == "[7]"
        assert answering.json("/v1/completions", ask)["choices"][0]["text"] == "[7]"
    for field, value in {
        "grammar": 'root ::= "a"',
        "guided_choice": ["a"],
        "structured_outputs": {"regex": "a"},
    }.items():
        response = answering.call("/v1/chat/completions", chat("x", **{field: value}))
        assert response.status == 400
        assert json.loads(response.data)["error"]["param"].startswith(field)


def test_a_keyword_that_cannot_be_enforced_is_named(answering: Server) -> None:
    status, reply = ask(answering, {"type": "array", "uniqueItems": True}, 0)
    assert status == 400
    assert "uniqueItems" in reply["error"]["message"]
