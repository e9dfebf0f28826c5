"""Whole tool loops of the official clients, on each protocol."""

import asyncio
import json

import agents
import anthropic
import openai
import pytest
from harness import CHAT, Server, chat
from scripted import ANSWER, THOUGHT, TOKENS

QUESTION = "What is the weather in Lisbon?"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "get_weather", "description": "The weather", "parameters": SCHEMA}
CHAT_TOOL = {"type": "function", "function": FUNCTION}
RESPONSES_TOOL = {"type": "function", **FUNCTION}
ANTHROPIC_TOOL = {"name": "get_weather", "description": "The weather", "input_schema": SCHEMA}
BOTH_WAYS = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])

agents.set_tracing_disabled(True)


@BOTH_WAYS
def test_chat_completions(scripted, streamed):
    completions = scripted.openai().chat.completions
    messages = [{"role": "user", "content": QUESTION}]

    def turn():
        ask = {"model": "any", "messages": messages, "tools": [CHAT_TOOL]}
        if not streamed:
            return completions.create(**ask).choices[0]
        with completions.stream(**ask) as stream:
            return stream.get_final_completion().choices[0]

    first = turn()
    (call,) = first.message.tool_calls
    assert (first.finish_reason, first.message.reasoning_content) == ("tool_calls", THOUGHT)
    assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Lisbon"})
    messages += [first.message, {"role": "tool", "tool_call_id": call.id, "content": "sunny"}]
    second = turn()
    assert (second.finish_reason, second.message.content) == ("stop", ANSWER)


def test_a_history_in_clines_shapes(scripted):
    call = {"id": "1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "data:image/webp;base64,UklGRg=="}}
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}, {"type": "text", "text": "<details/>"}]},
        {"role": "assistant"},
        {"role": "assistant", "content": None, "tool_calls": [call], "reasoning_details": [{"type": "reasoning.text"}]},
        {"role": "tool", "tool_call_id": "1", "content": ""},
        {"role": "user", "content": [picture]},
        {"role": "user", "content": [{"type": "text", "text": "<details/>"}]},
    ]
    ask = {"tools": [CHAT_TOOL], "tool_choice": "auto", "parallel_tool_calls": True, "reasoning_effort": "medium"}
    *_, end, last = scripted.openai().chat.completions.create(
        model="any", messages=messages, stream=True, stream_options={"include_usage": True}, **ask
    )
    assert end.choices[0].finish_reason in ("stop", "tool_calls")
    assert last.usage.prompt_tokens_details.cached_tokens < last.usage.prompt_tokens


def test_the_older_functions(scripted):
    completions = scripted.openai().chat.completions
    messages = [{"role": "user", "content": QUESTION}]
    first = completions.create(model="any", messages=messages, functions=[FUNCTION]).choices[0]
    assert (first.finish_reason, first.message.tool_calls) == ("function_call", None)
    chunks = completions.create(model="any", messages=messages, functions=[FUNCTION], stream=True)
    calls = [chunk.choices[0].delta.function_call for chunk in chunks]
    assert "".join(call.arguments for call in calls if call) == first.message.function_call.arguments
    messages += [first.message, {"role": "function", "name": "get_weather", "content": "sunny"}]
    assert completions.create(model="any", messages=messages, functions=[FUNCTION]).choices[0].message.content == ANSWER


@BOTH_WAYS
def test_anthropics_tool_runner(scripted, streamed):
    asked = []

    @anthropic.beta_tool
    def get_weather(city: str) -> str:
        """The weather."""
        asked.append(city)
        return "sunny"

    runner = scripted.anthropic().beta.messages.tool_runner(
        model="any",
        max_tokens=2000,
        tools=[get_weather],
        thinking={"type": "enabled", "budget_tokens": 1024},
        messages=[{"role": "user", "content": QUESTION}],
        max_iterations=3,
        stream=streamed,
    )
    first, second = [turn.get_final_message() if streamed else turn for turn in runner]
    thinking, call = first.content
    assert (thinking.thinking, bool(thinking.signature)) == (THOUGHT, True)
    assert (first.stop_reason, call.input, asked) == ("tool_use", {"city": "Lisbon"}, ["Lisbon"])
    assert (second.stop_reason, [block.text for block in second.content]) == ("end_turn", [ANSWER])


@BOTH_WAYS
@pytest.mark.parametrize("history", ["resent", "previous_response_id", "references"])
def test_responses(scripted, streamed, history):
    responses = scripted.openai(_strict_response_validation=True).responses

    def turn(**ask):
        ask |= {"model": "any", "instructions": "Be brief.", "tools": [RESPONSES_TOOL]}
        if not streamed:
            return responses.create(**ask)
        with responses.stream(**ask) as stream:
            return stream.get_final_response()

    question = {"role": "user", "content": QUESTION}
    first = turn(input=[question])
    reasoning, call = first.output
    assert (first.status, reasoning.content[0].text) == ("completed", THOUGHT)
    assert (call.name, json.loads(call.arguments), call.status) == ("get_weather", {"city": "Lisbon"}, "completed")
    assert 0 < first.usage.output_tokens_details.reasoning_tokens < first.usage.output_tokens

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "sunny"}
    references = [{"type": "item_reference", "id": item.id} for item in first.output]
    ways = {
        "resent": {"input": [question, *first.output, result]},
        "previous_response_id": {"input": [result], "previous_response_id": first.id},
        "references": {"input": [question, *references, result]},
    }
    second = turn(**ways[history])
    assert second.output_text == ANSWER
    counted = responses.input_tokens.count(instructions="Be brief.", tools=[RESPONSES_TOOL], **ways["resent"])
    assert second.usage.input_tokens == counted.input_tokens


def test_a_response_is_stored_until_it_is_deleted_and_only_if_wanted(scripted):
    responses = scripted.openai().responses
    kept, unkept = (
        responses.create(model="any", input="hi", store=store, max_output_tokens=3) for store in (True, False)
    )
    assert responses.retrieve(kept.id) == kept
    responses.delete(kept.id)
    for gone in (kept, unkept):
        with pytest.raises(openai.NotFoundError):
            responses.retrieve(gone.id)
        with pytest.raises(openai.BadRequestError) as refusal:
            responses.create(model="any", input="and?", previous_response_id=gone.id)
        assert refusal.value.code == "previous_response_not_found"


@BOTH_WAYS
@pytest.mark.parametrize("protocol", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
def test_the_agents_sdk(scripted, protocol, streamed):
    asked = []

    @agents.function_tool
    def get_weather(city: str) -> str:
        """The weather."""
        asked.append(city)
        return "sunny"

    async def run():
        async with openai.AsyncOpenAI(base_url=f"{scripted.url}/v1", api_key="any", max_retries=0) as client:
            agent = agents.Agent(name="a", instructions="Be brief.", tools=[get_weather], model=protocol("any", client))
            if not streamed:
                return await agents.Runner.run(agent, QUESTION, max_turns=3)
            result = agents.Runner.run_streamed(agent, QUESTION, max_turns=3)
            async for _ in result.stream_events():
                pass
            return result

    assert (asyncio.run(run()).final_output, asked) == (ANSWER, ["Lisbon"])


def test_ten_turns_compute_each_prompt_token_once_whatever_the_billing_line_says(scripted_model):
    messages, computed = [], 0
    with Server(scripted_model, "--ctx", "4096") as server:
        claude = server.anthropic()
        for turn in range(10):
            if turn % 2 == 0:
                messages.append({"role": "user", "content": f"Question {turn}: {QUESTION}"})
            billing = f"x-anthropic-billing-header: cc_version=2.1.{turn}; cc_entrypoint=cli; cch={turn:05};"
            system = [{"type": "text", "text": text} for text in (billing, "Keep answers short. " * 20)]
            reply = claude.messages.create(
                model="any", max_tokens=200, system=system, tools=[ANTHROPIC_TOOL], messages=messages
            )
            computed += reply.usage.input_tokens
            messages.append({"role": "assistant", "content": reply.content})
            if reply.stop_reason == "tool_use":
                result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "sunny"}
                messages.append({"role": "user", "content": [result]})
    assert len(messages) == 20
    assert computed <= reply.usage.input_tokens + reply.usage.cache_read_input_tokens


def called(server, route, **fields):
    """The name and arguments of each call in a whole reply."""
    question = [{"role": "user", "content": QUESTION}]
    reply = server.json(route, {"messages": question, "input": question, "max_tokens": 600, **fields})
    if route == "/v1/messages":
        return [(block["name"], block["input"]) for block in reply["content"] if block["type"] == "tool_use"]
    if route == "/v1/responses":
        calls = [item for item in reply["output"] if item["type"] == "function_call"]
    else:
        calls = [call["function"] for call in reply["choices"][0]["message"].get("tool_calls", [])]
    return [(call["name"], json.loads(call["arguments"])) for call in calls]


def test_a_tool_choice_and_a_strict_schema_overrule_the_model_on_each_protocol(scripted):
    schema = {**SCHEMA, "properties": {"city": {"enum": ["Oslo"]}}, "additionalProperties": False}
    other = {"name": "get_time", "parameters": schema, "strict": True}
    named = {"type": "function", "name": "get_time"}
    nested = {"type": "function", "function": {"name": "get_time"}}
    chat_tools = [CHAT_TOOL, {"type": "function", "function": other}]
    responses_tools = [RESPONSES_TOOL, {"type": "function", **other}]
    anthropic_tools = [ANTHROPIC_TOOL, {"name": "get_time", "input_schema": schema, "strict": True}]
    for route, tools, choice in [
        (CHAT, chat_tools, nested),
        (CHAT, chat_tools, {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [nested]}}),
        ("/v1/responses", responses_tools, named),
        ("/v1/responses", responses_tools, {"type": "allowed_tools", "mode": "required", "tools": [named]}),
        ("/v1/messages", anthropic_tools, {"type": "tool", "name": "get_time"}),
    ]:
        assert called(scripted, route, tools=tools) == [("get_weather", {"city": "Lisbon"})]
        assert called(scripted, route, tools=tools, tool_choice=choice) == [("get_time", {"city": "Oslo"})]
        assert called(scripted, route, tools=tools, tool_choice={"type": "none"}) == []


@pytest.mark.parametrize(("syntax", "definition"), [("regex", "Oslo|Rome"), ("lark", 'start: "Oslo" | "Rome"')])
def test_a_custom_tool_gets_its_text(scripted, syntax, definition):
    grammar = {"type": "grammar", "syntax": syntax, "definition": definition}
    tools = [{"type": "custom", "name": "get_weather", "format": grammar}]
    with scripted.openai().responses.stream(model="any", input=QUESTION, tools=tools) as stream:
        pieces = [event.delta for event in stream if event.type == "response.custom_tool_call_input.delta"]
        call = stream.get_final_response().output[-1]
    assert (call.type, "".join(pieces)) == ("custom_tool_call", call.input)
    assert call.input in ("Oslo", "Rome")


def test_a_format_is_enforced_or_refused_by_its_keyword_on_each_protocol(scripted):
    gpt, claude = scripted.openai(), scripted.anthropic()
    ask = {"model": "any", "messages": [{"role": "user", "content": QUESTION}], "max_tokens": 100}

    def chat_text(schema):
        shape = {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}
        return gpt.chat.completions.create(**ask, response_format=shape).choices[0].message.content

    def response_text(schema):
        shape = {"type": "json_schema", "name": "s", "schema": schema}
        return gpt.responses.create(model="any", input=QUESTION, text={"format": shape}).output_text

    def message_text(schema):
        shape = {"type": "json_schema", "schema": schema}
        return claude.messages.create(**ask, output_config={"format": shape}).content[-1].text

    for text_for in (chat_text, response_text, message_text):
        assert json.loads(text_for({"const": {"rain": False}})) == {"rain": False}
        with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="uniqueItems"):
            text_for({"type": "array", "uniqueItems": True})


def test_a_thinking_budget_closes_the_thought(scripted):
    def reasoning(**fields):
        # X takes the thought's place, and since X follows X it would never end.
        bias = {str(ord("X")): 3, str(TOKENS.index(THOUGHT)): -100}
        reply = scripted.json(CHAT, chat(QUESTION, max_tokens=30, logit_bias=bias, **fields))
        return reply["choices"][0]["message"].get("reasoning_content", "")

    assert len(reasoning(thinking={"type": "enabled", "budget_tokens": 5})) <= 5 < len(reasoning())
