"""Limits, refusals and the life of the process."""

import json
import shutil
import signal
import socket
import subprocess

import pytest
from harness import BINARY, CHAT, PATIENCE_S, Server, chat, events, eventually, read_to_end

ENDLESS = chat("x" * 16_000)


def post_header(*lines):
    return "\r\n".join([f"POST {CHAT} HTTP/1.1", *lines, "", ""]).encode()


def test_routes_ignore_queries_and_slashes_and_errors_are_json(server):
    assert server.json("/health/?x=1")["status"] == "ok"
    assert server.json("/models") == server.json("/v1/v1/models") == server.json("/v1/models")
    for status, response in [(404, server.call("/nothing")), (405, server.call(CHAT)), (400, server.call(CHAT, b""))]:
        assert response.status == status
        assert json.loads(response.data)["error"]["message"]


@pytest.mark.parametrize(
    ("status", "request_bytes"),
    [
        (413, post_header("Content-Length: 99999999999")),
        (400, post_header("Transfer-Encoding: chunked")),
        (400, post_header("Transfer-Encoding: gzip")),
        (400, post_header("Transfer-Encoding: chunked", "Content-Length: 2")),
        (413, post_header("Transfer-Encoding: chunked") + b"8000\r\n%s\r\n" % bytes(0x8000) * 3),
        (400, post_header("Content-Length: 1", "Content-Length: 2")),
        (415, post_header("Content-Encoding: gzip", "Content-Length: 2")),
        (431, post_header("X-Long: " + "x" * 40_000)),
        (404, b"POST /nothing HTTP/1.1\r\nContent-Length: 24\r\n\r\n"),
        (400, b"nonsense\r\n\r\n"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_what_follows_a_refused_header_is_not_read_as_a_request(server, status, request_bytes):
    answer = read_to_end(server.send(request_bytes + b"GET /health HTTP/1.1\r\n\r\n"))
    assert answer.startswith(b"HTTP/1.1 %d" % status)
    assert answer.count(b"HTTP/1.1 ") == 1


def test_one_connection_takes_several_requests(server):
    body = json.dumps(chat("a", stream=True)).encode()
    first = post_header(f"Content-Length: {len(body)}", "Expect: 100-continue") + body
    answer = read_to_end(server.send(first + b"HEAD /health HTTP/1.1\r\nConnection: close\r\n\r\n"))
    assert answer.startswith(b"HTTP/1.1 100") and answer.count(b"HTTP/1.1 200") == 2 and answer.endswith(b"\r\n\r\n")


def test_a_chunked_body_gives_the_answer_of_a_plain_one(server):
    body = json.dumps(chat("hello")).encode()
    chunked = server.call(CHAT, (body[at : at + 7] for at in range(0, len(body), 7)))
    assert json.loads(chunked.data)["choices"] == server.json(CHAT, body)["choices"]


def test_a_client_that_expects_100_is_told_before_it_sends_its_body(server):
    body = json.dumps(chat("a")).encode()
    client = server.send(post_header("Transfer-Encoding: chunked", "Expect: 100-continue", "Connection: close"))
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
    assert read_to_end(client).startswith(b"HTTP/1.1 200")


def test_connections_past_the_limit_get_503(slow_server):
    idle = [slow_server.send(b"") for _ in range(2 + 1 + 192)]
    assert read_to_end(slow_server.send(b"")).startswith(b"HTTP/1.1 503")
    for connection in idle:
        connection.close()


def test_a_reply_without_a_limit_runs_to_the_end_of_the_context_and_says_that_it_was_cut(server):
    body = chat("x" * 480, max_tokens=None)
    reply = server.json(CHAT, body)
    assert (reply["usage"]["total_tokens"], reply["choices"][0]["finish_reason"]) == (512, "length")
    assert events(server.call(CHAT, {**body, "stream": True}).data)[-1]["choices"][0]["finish_reason"] == "length"
    assert server.json("/v1/messages", body)["stop_reason"] == "model_context_window_exceeded"
    assert server.json("/v1/responses", {"input": "x" * 480})["incomplete_details"] == {"reason": "max_output_tokens"}


def test_bodies_in_flight_are_bounded_in_total(server):
    server.await_metric("request_bytes", 0)  # an earlier request holds its share until just after its reply
    stalled = [server.send(post_header("Content-Length: 65536")) for _ in range(2)]
    server.await_metric("request_bytes", 2 * 65536)
    assert server.call(CHAT, chat("a")).status == 429
    for connection in stalled:
        connection.close()
    server.await_metric("request_bytes", 0)


def test_max_tokens_is_clamped_to_the_context(server):
    assert server.json(CHAT, chat("x" * 490, max_tokens=10**30))["usage"]["total_tokens"] == 512


def test_a_follow_up_or_an_edit_computes_only_what_is_new(server):
    messages = [{"role": "user", "content": "a question of some length"}]
    opening = len("_assistant_")
    for turn in range(4):
        before = server.json(CHAT, chat("", messages=messages))["usage"]["prompt_tokens"]
        messages += [{"role": "assistant", "content": f"edited {turn}"}, {"role": "user", "content": "and?"}]
        usage = server.json(CHAT, chat("", messages=messages))["usage"]
        assert before - opening <= usage["prompt_tokens_details"]["cached_tokens"] < usage["prompt_tokens"]


def test_a_full_queue_is_429_and_clients_that_leave_free_it(slow_server):
    clients = [slow_server.begin({**ENDLESS, "stream": stream}) for stream in (False, True, False)]
    slow_server.await_metric("requests_waiting", 1)
    refused = slow_server.call(CHAT, chat("a"))
    assert (refused.status, refused.getheader("Retry-After")) == (429, "1")
    for client in clients:
        client.close()
    slow_server.await_metric("disconnects_total", 3)
    slow_server.await_metric("requests_running", 0)
    assert slow_server.json(CHAT, chat("a", max_tokens=1))["choices"]


def test_a_stream_shows_life_during_prefill_and_reports_ctrl_c(slow_server):
    with slow_server.begin({**ENDLESS, "stream": True}) as client, client.makefile("rb") as stream:
        assert any(line.startswith(b": prompt ") for line in stream)
        slow_server.process.send_signal(signal.SIGINT)
        assert events(stream.read())[-1]["error"]["type"] == "overloaded_error"
    assert slow_server.process.wait(PATIENCE_S) == 0


def test_sigterm_lets_requests_finish(slow_server):
    idle = slow_server.send(b"")
    client = slow_server.begin(chat("x" * 30, stream=True))
    assert client.recv(1, socket.MSG_PEEK)  # the stream has begun
    slow_server.process.terminate()
    assert read_to_end(idle) == b""
    assert events(read_to_end(client))[-1]["choices"][0]["finish_reason"]
    assert slow_server.process.wait(PATIENCE_S) == 0


def test_without_a_chat_format_only_chat_fails(model, tmp_path):
    bare = shutil.copytree(model, tmp_path / "bare")
    (bare / "chat.json").write_text('{"user": ["<|unknown|>", ""]}')
    with Server(bare) as server:
        assert json.loads(server.call(CHAT, chat("a")).data)["error"]["code"] == "unsupported_chat_format"
        assert server.json("/v1/completions", {"prompt": "a", "max_tokens": 2})["choices"]


def test_a_state_directory_outlives_the_server(model, tmp_path):
    def cached_tokens(question):
        body = chat(question)
        body["messages"].insert(0, {"role": "system", "content": "rules " * 50})
        with Server(model, "--state-dir", tmp_path) as server:
            usage = server.json(CHAT, body)["usage"]
            eventually(lambda: any(tmp_path.iterdir()))
        return usage["prompt_tokens_details"]["cached_tokens"]

    assert cached_tokens("a") == 0
    assert cached_tokens("b") >= 300


def test_failures_to_start_name_their_cause(server, model):
    for code, cause, arguments in [
        (1, "cannot listen", [model, "--port", str(server.port)]),
        (1, "floor", [model, "--budget", "1M"]),
        (2, "not a container", [model / "nothing"]),
    ]:
        result = subprocess.run([BINARY, "serve", *arguments], capture_output=True, text=True, timeout=PATIENCE_S)
        assert (result.returncode, cause in result.stderr) == (code, True), result.stderr
