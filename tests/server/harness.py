"""A real server on loopback, and the plain HTTP that the tests speak to it."""

import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import anthropic
import openai

BINARY = os.environ.get("WASTE_PIPE_BIN") or os.environ.get("WASTE_PIPE", "build/waste-pipe")
CHAT = "/v1/chat/completions"
PATIENCE_S = 60
SANITIZED = bool(os.environ.get("WASTE_SANITIZED"))  # the sanitizer's own memory is then resident too


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def chat(text, **fields):
    return {"messages": [{"role": "user", "content": text}], "max_tokens": 8, **fields}


def events(stream):
    """The JSON of each server-sent event."""
    return [json.loads(line[6:]) for line in stream.split(b"\n") if line.startswith(b"data: {")]


def read_to_end(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read()


class Server:
    def __init__(self, model, *flags):
        self.directory = tempfile.TemporaryDirectory()
        self.log = Path(self.directory.name, "log")
        environment = {name: value for name, value in os.environ.items() if name != "WASTE_API_KEY"}
        environment["XDG_CACHE_HOME"] = self.directory.name  # so that no server starts warm from another
        with self.log.open("w") as log:
            command = [BINARY, "serve", *([model] if model else []), "--port", "0", "--threads", "1", *flags]
            self.process = subprocess.Popen(command, stderr=log, env=environment)
        self.port = int(eventually(self._announced_port)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def _announced_port(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"at http://[\d.]+:(\d+)\n", self.log.read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Ctrl-C ends the server cleanly, whatever it is doing."""
        try:
            self.process.send_signal(2)
            assert self.process.wait(PATIENCE_S) == 0, self.log.read_text()
        finally:
            self.process.kill()
            self.directory.cleanup()

    def openai(self, **options):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="any", max_retries=0, **options)

    def anthropic(self, **options):
        return anthropic.Anthropic(base_url=self.url, api_key="any", max_retries=0, **options)

    def call(self, path, body=None, headers=None, method=None):
        """The response, with its body in .data."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        payload = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method or ("GET" if body is None else "POST"), path, payload, headers or {})
        response = connection.getresponse()
        response.data = response.read()
        connection.close()
        return response

    def json(self, path, body=None):
        response = self.call(path, body)
        assert response.status == 200, response.data
        return json.loads(response.data)

    def send(self, raw, deaf=False):
        """A socket on which `raw` has been sent. Little of a reply to a deaf one fits the kernel's buffers."""
        connection = socket.socket()
        connection.settimeout(PATIENCE_S)
        if deaf:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        connection.connect(("127.0.0.1", self.port))
        connection.sendall(raw)
        return connection

    def begin(self, body, deaf=False):
        payload = json.dumps(body).encode()
        header = f"POST {CHAT} HTTP/1.0\r\nContent-Length: {len(payload)}\r\n\r\n"
        return self.send(header.encode() + payload, deaf)

    def metrics(self, *names):
        """From one reading."""
        text = self.call("/metrics").data.decode()
        return [float(re.search(rf"^waste_{re.escape(name)} (\S+)$", text, re.M)[1]) for name in names]

    def metric(self, name):
        return self.metrics(name)[0]

    def await_metric(self, name, value):
        eventually(lambda: self.metric(name) == value)
