"""Who may call. Foreign names are only ever headers sent to the test's own server."""

import json
import subprocess

import pytest
from harness import BINARY, CHAT, PATIENCE_S, Server, chat

PAGE = "http://page.invalid"


def status(server, **headers):
    return server.call("/v1/models", headers=headers).status


@pytest.mark.parametrize(
    "host",
    ["page.invalid", "page.invalid:80", "localhost.page.invalid", "127.0.0.1.page.invalid", "localhost:1@a", "1"],
)
def test_a_foreign_host_is_refused(server, host):
    for path, body in [("/health", None), ("/metrics", None), (CHAT, chat("a")), ("/v1/messages", chat("a"))]:
        response = server.call(path, body, {"Host": host, "Origin": f"http://{host}"} if body else {"Host": host})
        assert response.status == 403
        assert "--allow-host" in json.loads(response.data)["error"]["message"]


def test_the_names_of_loopback_pass_on_any_port(server):
    for host in ["localhost", "LocalHost:9", "127.0.0.1:9", "[::1]", "[::1]:9"]:
        assert status(server, Host=host) == 200
    assert status(server, Origin=server.url) == 200


@pytest.mark.parametrize("origin", [PAGE, "null", "http://localhost:3000", "http://127.0.0.1", "file://"])
def test_a_foreign_origin_is_refused(server, origin):
    for kind in ["text/plain", "application/json", "application/x-www-form-urlencoded"]:
        assert server.call(CHAT, chat("a"), {"Origin": origin, "Content-Type": kind}).status == 403
    for method in ["GET", "HEAD", "OPTIONS"]:
        response = server.call("/health", headers={"Origin": origin}, method=method)
        assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (403, None)


def test_cors_admits_the_origin_that_it_names(model):
    with Server(model, "--cors", PAGE + "/", "--api-key", "k") as server:

        def answer(origin, method):
            response = server.call("/v1/models", headers={"Origin": origin}, method=method)
            return response.status, response.getheader("Access-Control-Allow-Origin")

        assert answer(PAGE, "OPTIONS") == (204, PAGE)
        assert answer(PAGE, "GET") == (401, PAGE)
        assert answer(PAGE + ".other.invalid", "OPTIONS") == (403, None)


def test_a_proxy_is_admitted_by_name(model):
    with Server(model, "--allow-host", "proxy.invalid") as server:
        assert status(server, Host="Proxy.invalid:8443") == 200
        assert status(server, Host="proxy.invalid", Origin="https://proxy.invalid") == 200
        assert status(server, Host="proxy.invalid", Origin=PAGE) == 403
        assert status(server, Host="page.invalid") == 403


@pytest.mark.parametrize("flags", [[], ["--api-key", ""], ["--api-key", " "], ["--api-key", "k", "--no-api-key"]])
def test_serving_beyond_loopback_needs_a_key_or_a_word(model, flags):
    command = [BINARY, "serve", model, "--host", "0.0.0.0", "--port", "0", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, env={"WASTE_API_KEY": ""})
    assert (result.returncode, "--no-api-key" in result.stderr) == (2, True), result.stderr


def test_beyond_loopback_any_name_passes_and_still_no_page(model):
    with Server(model, "--host", "0.0.0.0", "--no-api-key") as server:
        assert status(server, Host="page.invalid") == 200
        assert status(server, Host="page.invalid", Origin=PAGE) == 403
