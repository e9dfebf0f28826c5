#!/usr/bin/env python3
"""Holds an agent's conversation of ten turns on each protocol, and counts the tokens that the server computed twice.

Usage: agent_turns.py BINARY MODEL [OPTION OF SERVE...]

The client is as awkward as real ones: it sends its whole history, and a billing line that changes with every request.
"""

import sys
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from serving import post, server

CITIES = ["Lisbon", "Oslo", "Nairobi", "Lima", "Kyoto", "Quebec", "Cairo", "Pune", "Seville", "Perth"]
SYSTEM = "You help travellers. Look the weather up with the tool, and then answer in one short sentence."
NAME, DESCRIPTION = "get_weather", "Get today's weather in a city"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
RESULT = '{"sky": "clear", "celsius": 21, "wind": "light, from the west", "humidity": "40%", "rain_mm": 0}'


@dataclass
class Turn:
    prompt: int
    reused: int
    reply: int
    items: list[Any]  # for the history: the reply, and the results of its calls
    has_calls: bool


def chat(url: str, system: str, history: list[Any]) -> Turn:
    tool = {"type": "function", "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}}
    messages = [{"role": "system", "content": system}, *history]
    reply = post(f"{url}/v1/chat/completions", messages=messages, tools=[tool], max_tokens=64, temperature=0)
    message, usage = reply["choices"][0]["message"], reply["usage"]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": RESULT} for call in message.get("tool_calls", [])
    ]
    reused = usage["prompt_tokens_details"]["cached_tokens"]
    return Turn(usage["prompt_tokens"], reused, usage["completion_tokens"], [message, *results], bool(results))


def responses(url: str, system: str, history: list[Any]) -> Turn:
    tool = {"type": "function", "name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}
    reply = post(
        f"{url}/v1/responses", instructions=system, input=history, tools=[tool], max_output_tokens=64, temperature=0
    )
    calls, usage = [item for item in reply["output"] if item["type"] == "function_call"], reply["usage"]
    results = [{"type": "function_call_output", "call_id": call["call_id"], "output": RESULT} for call in calls]
    reused = usage["input_tokens_details"]["cached_tokens"]
    return Turn(usage["input_tokens"], reused, usage["output_tokens"], [*reply["output"], *results], bool(results))


def messages(url: str, system: str, history: list[Any]) -> Turn:
    tool = {"name": NAME, "description": DESCRIPTION, "input_schema": SCHEMA}
    reply = post(f"{url}/v1/messages", system=system, messages=history, tools=[tool], max_tokens=64, temperature=0)
    calls, usage = [block for block in reply["content"] if block["type"] == "tool_use"], reply["usage"]
    results = [{"type": "tool_result", "tool_use_id": call["id"], "content": RESULT} for call in calls]
    items = [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": results}]
    reused = usage["cache_read_input_tokens"]
    return Turn(usage["input_tokens"] + reused, reused, usage["output_tokens"], items[: 1 + bool(calls)], bool(calls))


def converse(url: str, protocol: Any) -> str:
    history: list[Any] = []
    turns: list[Turn] = []
    for number, city in enumerate(CITIES):
        if not turns or not turns[-1].has_calls:
            history.append({"role": "user", "content": f"Now call get_weather for {city}, please."})
        turns.append(protocol(url, f"x-anthropic-billing-header: cc_version=2.1; cch={number:05};\n{SYSTEM}", history))
        history += turns[-1].items
    pairs = list(pairwise(turns))
    prompt_twice = sum(max(0, before.prompt - turn.reused) for before, turn in pairs)
    # A reply's last token is never passed through the model.
    reply_twice = sum(
        max(0, before.prompt + before.reply - 1 - max(turn.reused, before.prompt)) for before, turn in pairs
    )
    return (
        f"{sum(turn.has_calls for turn in turns)} turns with calls; {sum(turn.prompt for turn in turns)} prompt tokens "
        f"sent, {sum(turn.prompt - turn.reused for turn in turns)} computed, {prompt_twice} of them for a second time, "
        f"and {reply_twice} after they had been generated"
    )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for each in (chat, responses, messages):
        with server([sys.argv[1], "serve", *sys.argv[2:]]) as address:
            print(f"{each.__name__}: {converse(address, each)}", flush=True)
