"""What a client, and whoever runs the server, sees of a request that takes long."""

import json
import signal
from itertools import islice

import pytest
from harness import CHAT, Server, chat, eventually

ENDLESS = "x" * 16_000


def test_the_official_clients_pass_on_events_before_the_first_token(slow_server):
    gpt, claude = slow_server.openai(), slow_server.anthropic()
    # The third waits for a session.
    with (
        gpt.chat.completions.create(model="m", **chat(ENDLESS), stream=True) as chunks,
        gpt.responses.create(model="m", input="y" + ENDLESS, stream=True) as response,
        claude.messages.create(model="m", **chat("z" + ENDLESS), stream=True) as message,
    ):
        assert [chunk.choices[0].delta.content for chunk in islice(chunks, 3)] == ["", None, None]
        assert [event.type for event in islice(response, 4)] == ["response.created", *["response.in_progress"] * 3]
        start, block, *deltas = islice(message, 4)
        assert (start.type, block.content_block.text, [each.delta.text for each in deltas]) == (
            "message_start",
            "",
            ["", ""],
        )


def test_a_whole_reply_outlasts_the_clients_read_timeout(slow_server):
    gpt = slow_server.openai()
    blockers = [slow_server.begin(chat(letter + ENDLESS)) for letter in "ab"]
    slow_server.await_metric("requests_running", 2)
    ask = {"model": "m", **chat("c", max_tokens=1), "extra_headers": {"X-Stainless-Read-Timeout": "0.3"}}
    with gpt.chat.completions.with_streaming_response.create(**ask) as response:
        pieces = response.iter_bytes()
        assert next(pieces).isspace() and next(pieces).isspace()
        for blocker in blockers:
            blocker.close()
        assert json.loads(b"".join(pieces))["usage"]["completion_tokens"] == 1


def test_a_failure_after_a_whole_reply_has_begun_is_not_taken_for_a_reply(slow_server):
    ask = {"model": "m", **chat(ENDLESS), "extra_headers": {"X-Stainless-Read-Timeout": "0.3"}}
    with slow_server.openai().chat.completions.with_streaming_response.create(**ask) as response:
        slow_server.process.send_signal(signal.SIGINT)
        with pytest.raises(Exception, match="incomplete chunked read|Connection error"):
            response.parse()
    assert slow_server.process.wait() == 0


def test_a_long_prompt_shows_its_progress_in_the_metrics(slow_server):
    def progress():
        return [slow_server.metric(f'prompt_progress_tokens{{state="{state}"}}') for state in ("done", "left")]

    with slow_server.begin(chat(ENDLESS)):
        eventually(lambda: progress()[0] > 0)
        done, left = progress()
        assert left > 15_000
        eventually(lambda: progress()[0] > done)
    eventually(lambda: progress() == [0, 0])
    eventually(lambda: f"POST {CHAT} 499 (the client left)" in slow_server.log.read_text())


def test_each_request_is_logged_without_its_text(scripted_model):
    with Server(scripted_model) as server:
        for _ in range(2):
            usage = server.json(CHAT, chat("a secret"))["usage"]
        assert server.call(CHAT + "?secret", chat("a secret", tool_choice="secret")).status == 400
        server.json("/health")
        assert server.call("/nothing").status == 404
        eventually(lambda: server.log.read_text().count(" s\n") >= 4)
        log = server.log.read_text()
    cached = usage["prompt_tokens_details"]["cached_tokens"]
    assert "secret" not in log and "/health" not in log
    assert f"POST {CHAT} 200 | prompt {usage['prompt_tokens']} computed, 0 reused, " in log
    assert f"200 | prompt {usage['prompt_tokens'] - cached} computed, {cached} reused, " in log
    assert f"tok/s | reply {usage['completion_tokens']} tokens, " in log
    assert f"POST {CHAT} 400 (tool_choice) | " in log
    assert "GET /nothing 404 | " in log
