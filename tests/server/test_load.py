"""Many clients at once, some of them broken."""

import json
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BINARY, CHAT, SANITIZED, Server, chat, events, eventually

QUESTIONS = [f"question {number} " + "好" * (number % 5) for number in range(24)]
MALFORMED = [
    b"{",
    b"[]",
    b"\xff\xfe",
    b"[" * 5000,
    b'{"messages": [{"role": 1}]}',
    json.dumps(chat("x" * 900)).encode(),
]


def ask(server, question):
    return server.json(CHAT, chat(question))["choices"][0]["message"]["content"] or ""


def one_request(server, answers, seed):
    choose = random.Random(seed)
    question = choose.choice(QUESTIONS)
    kind = choose.randrange(8)
    if kind <= 1:
        assert ask(server, question) == answers[question]
    elif kind <= 3:
        chunks = events(server.call(CHAT, chat(question, stream=True)).data)
        assert "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks) == answers[question]
    elif kind == 4:
        assert "".join(b["text"] for b in server.json("/v1/messages", chat(question))["content"]) == answers[question]
    elif kind == 5:
        assert server.call(CHAT, choose.choice(MALFORMED)).status == 400
    elif kind == 6:
        with server.begin(chat(question, stream=True, max_tokens=200)) as client:
            client.recv(choose.randrange(1, 600))
    elif choose.randrange(2):
        server.begin(chat(question * 8)).close()
    else:
        server.send(b"POST /v1/messages HTTP/1.1\r\nContent-Length: 500\r\n\r\n{").close()


def resident_kib(server):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs /proc")
def test_a_thousand_mixed_requests_leave_right_answers_and_flat_memory(model):
    with Server(model, "--batch", "1", "--ctx", "256") as server, ThreadPoolExecutor(16) as clients:
        answers = {question: ask(server, question) for question in QUESTIONS}
        assert len(set(answers.values())) > len(QUESTIONS) // 2

        def resident_after(seeds):
            list(clients.map(lambda seed: one_request(server, answers, seed), seeds))
            server.await_metric("request_bytes", 0)
            return resident_kib(server)

        warm = resident_after(range(400))
        later = resident_after(range(400, 1000))
        print(f"resident: {warm} KiB after 400 requests, {later} KiB after 1,000")
        assert SANITIZED or later - warm < 3 * 1024
        assert server.metric("disconnects_total") > 0
        assert 'status="5' not in server.call("/metrics").data.decode()


@pytest.mark.parametrize("stream", [False, True])
def test_replies_that_nobody_reads_stay_inside_the_budget(tmp_path, stream):
    model = tmp_path / "wordy.waste"  # of a seed whose reply meets no end token
    subprocess.run([BINARY, "synth", Path(__file__).with_name("tiny-config.json"), model, "--seed", "1"], check=True)
    greedy = chat("a", max_tokens=1000, logprobs=True, top_logprobs=20, stream=stream)
    with Server(model, "--budget", "100M", "--ctx", "1100") as server:
        assert len(server.json(CHAT, {**greedy, "stream": False})["choices"][0]["logprobs"]["content"]) > 800
        clients = [server.begin(greedy, deaf=True) for _ in range(60)]
        eventually(lambda: server.metric("reply_bytes") > 10 << 20)
        eventually(lambda: server.metrics("requests_running", "requests_waiting") == [0, 0])
        assert 10 << 20 < server.metric("reply_bytes") <= 20 << 20
        assert server.json(CHAT, chat("a"))["choices"]
        assert server.metric("peak_rss_bytes") < 100 << 20
        for client in clients:
            client.close()
        server.await_metric("reply_bytes", 0)


def test_an_automatic_budget_covers_the_server(model):
    def budget_mib(*flags):
        plan = subprocess.run([BINARY, "serve", model, "--plan", *flags], capture_output=True, text=True, check=True)
        return float(re.search(r"^budget +([\d.]+) MiB", plan.stdout, re.M)[1])

    assert budget_mib("--max-body", "11M") - budget_mib("--max-body", "1M") == pytest.approx(100, abs=1)
