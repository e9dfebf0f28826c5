"""serve with no model."""

import http.client
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BINARY, CHAT, PATIENCE_S, SANITIZED, Server, chat, events, eventually, read_to_end


def answer(server, name):
    reply = server.json(CHAT, chat("hello", model=name))
    assert reply["model"] == name
    return reply["choices"][0]["message"]["content"]


def loaded(server):
    return server.json("/health")["model"]


def refusal(server, name):
    response = server.call(CHAT, chat("a", model=name))
    return response.status, json.loads(response.data)["error"]["message"]


def test_each_request_gets_the_model_that_it_names_inside_one_budget(store):
    budget = 200 << 20
    with Server(None, "--store", store, "--budget", str(budget), "--batch", "1") as server:
        assert [model["id"] for model in server.json("/v1/models")["data"]] == ["one", "two"]
        assert loaded(server) is None and server.metric("requests_running") == 0
        expected = {name: answer(server, name) for name in ("one", "two")}
        assert expected["one"] != expected["two"] and loaded(server) == "two"

        names = ["one", "two"] * 8
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda name: answer(server, name), names)) == [expected[name] for name in names]
        assert SANITIZED or server.metric("peak_rss_bytes") <= budget
        changes = [line.split()[1] for line in server.log.read_text().splitlines() if "loaded " in line]
        assert changes == ["loaded", "unloaded"] * (len(changes) // 2) + ["loaded"]
    with Server(store / "two.waste", "--batch", "1") as alone:
        assert answer(alone, "two") == expected["two"]


def test_a_model_is_kept_until_its_requests_end_and_a_waiting_client_may_leave(store):
    flags = "--batch 1 --cache min --io-limit 1M --ctx 16384 --parallel 1 --max-waiting 1 --keep-alive 0"
    with Server(None, "--store", store, *flags.split()) as server:
        running = server.begin(chat("x" * 8000, model="one"))
        server.await_metric("requests_running", 1)
        leaving = server.begin(chat("a", model="two"))
        server.await_metric("requests_waiting", 1)
        assert refusal(server, "two")[0] == 429
        leaving.close()
        server.await_metric("disconnects_total", 1)  # only then is its place in the queue free too
        assert server.metric("requests_waiting") == 0

        waiting = server.begin(chat("a", model="two"))
        server.await_metric("requests_waiting", 1)
        assert loaded(server) == "one"
        running.close()
        assert b'"model":"two"' in read_to_end(waiting)


def test_a_client_hears_from_the_server_while_it_waits_for_its_model(store):
    def begin(path, body):
        """Returns once the header has come, and a byte after it."""
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)
        connection.request("POST", path, json.dumps({**body, "model": "two"}), {"X-Stainless-Read-Timeout": "0.3"})
        response = connection.getresponse()
        assert response.status == 200 and response.peek(1)
        return response

    flags = "--batch 1 --cache min --io-limit 1M --ctx 16384 --parallel 1"
    with Server(None, "--store", store, *flags.split()) as server:
        running = server.begin(chat("x" * 8000, model="one"))
        server.await_metric("requests_running", 1)
        ask = chat("a", max_tokens=2)
        whole, chunks = begin(CHAT, ask), begin(CHAT, {**ask, "stream": True})
        message = begin("/v1/messages", {**ask, "stream": True})
        response = begin("/v1/responses", {"input": "a", "max_output_tokens": 2, "stream": True})
        too_long = begin(CHAT, chat("x" * 20_000, stream=True))
        parts = begin("/api/chat", {"messages": ask["messages"], "options": {"num_predict": 2}})
        assert json.loads(parts.readline())["done"] is False and loaded(server) == "one"
        running.close()

        reply = json.loads(whole.read())
        streamed = events(chunks.read())
        text = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in streamed)
        assert text == reply["choices"][0]["message"]["content"] and len({chunk["id"] for chunk in streamed}) == 1
        start, *rest = events(message.read())
        assert start["message"]["model"] == "two" and "message_start" not in [event["type"] for event in rest]
        assert rest[-2]["usage"]["output_tokens"] == 2
        numbers = [event["sequence_number"] for event in events(response.read())]
        assert numbers == list(range(len(numbers)))
        assert events(too_long.read())[-1]["error"]["code"] == "context_length_exceeded"
        last = json.loads(parts.read().splitlines()[-1])
        assert last["eval_count"] == 2 and 1e9 <= last["load_duration"] < last["total_duration"]


def test_an_idle_model_is_unloaded_and_comes_back(store):
    with Server(None, "--store", store, "--keep-alive", "200ms") as server:
        first = answer(server, "one")
        eventually(lambda: server.json("/status") and "unloaded one, which was idle" in server.log.read_text())
        assert loaded(server) is None
        assert answer(server, "one") == first


def test_only_names_in_the_store_are_served_and_it_may_change_meanwhile(store, model, tmp_path):
    with Server(None, "--store", tmp_path / "store") as server:
        assert refusal(server, "one") == (
            404,
            "model 'one' not found; the store has none, and waste-pipe pull adds to it",
        )
        shutil.copytree(store / "one.waste", tmp_path / "store/one.waste")
        first = answer(server, "one")
        assert server.json(CHAT, chat("hello"))["model"] == "one"
        shutil.copytree(model, tmp_path / "outside.waste")
        for name in (str(tmp_path / "outside.waste"), "../outside", "../outside.waste"):
            assert refusal(server, name)[0] == 404

        shutil.copytree(model, tmp_path / "store/broken.waste")
        (tmp_path / "store/broken.waste/trunk.bin").write_bytes(b"cut")
        status, message = refusal(server, "broken")
        assert status == 500 and "trunk.bin" in message
        assert answer(server, "one") == first

        shutil.rmtree(tmp_path / "store/one.waste")
        shutil.copytree(store / "two.waste", tmp_path / "store/one.waste")
        assert answer(server, "one") != first


def test_each_model_has_its_own_settings_and_flags_override_them(store, tmp_path):
    settings = tmp_path / "settings.toml"
    settings.write_text('ctx = 256\nmax-tokens = 2\n[models."two"]\nctx = 128\nmax-tokens = 3\n')

    def limits(server, name):
        reply = server.json(CHAT, chat("a", model=name, max_tokens=None))
        return reply["usage"]["completion_tokens"], server.json(f"/v1/models/{name}")["waste"]["ctx_max"]

    with Server(None, "--store", store, "--settings", settings) as server:
        assert [limits(server, name) for name in ("two", "one")] == [(3, 128), (2, 256)]
    with Server(None, "--store", store, "--settings", settings, "--ctx", "64") as server:
        assert limits(server, "two") == (3, 64)


@pytest.mark.parametrize("flags", [["--plan"], ["--model-id", "x"], ["--trace", "t.json"], ["--keep-alive", "soon"]])
def test_a_flag_that_cannot_be_honoured_is_refused(store, flags):
    command = [BINARY, "serve", "--store", store, "--port", "0", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert (result.returncode, flags[0] in result.stderr) == (2, True), result.stderr
