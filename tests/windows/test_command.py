"""The command in the zip that WASTE_ZIP names, and the wheel in WASTE_PYTHON, under Wine.

tools/ci/check-windows runs these.
"""

import array
import contextlib
import fcntl
import http.client
import json
import math
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import termios
import time
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PATIENCE_S = 30


def on_windows(argument):
    return "Z:" + str(argument).replace("/", "\\") if isinstance(argument, Path) else argument


class Program:
    def __init__(self, folder):
        self.folder = folder
        with zipfile.ZipFile(os.environ["WASTE_ZIP"]) as archive:
            archive.extractall(folder)
        (self.file,) = folder.glob("*/waste-pipe.exe")
        self.environment = {name: value for name, value in os.environ.items() if not re.match("WASTE_|XDG_", name)}

    def line(self, *arguments):
        return ["wine", self.file, *map(on_windows, arguments)]

    def run(self, *arguments, code=0, text=b""):
        done = subprocess.run(
            self.line(*arguments), input=text, capture_output=True, env=self.environment, timeout=PATIENCE_S
        )
        assert done.returncode == code, done.stderr
        return done

    @contextlib.contextmanager
    def started(self, *arguments, **how):
        with subprocess.Popen(self.line(*arguments), env=self.environment, **how) as process:
            try:
                yield process
            finally:
                process.kill()


def await_text(descriptor, pattern):
    seen, deadline = b"", time.monotonic() + PATIENCE_S
    while not (found := re.search(pattern, seen.decode(errors="replace"))):
        assert select.select([descriptor], [], [], max(deadline - time.monotonic(), 0))[0], seen
        more = os.read(descriptor, 4096)
        assert more, seen
        seen += more
    return found


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("windows") / "my модели 模型")


@pytest.fixture(scope="session")
def model(program):
    config = shutil.copy(ROOT / "tests/server/tiny-config.json", program.folder / "config é.json")
    program.run("synth", config, program.folder / "шум 噪.waste")
    return program.folder / "шум 噪.waste"


def test_a_conversion_gives_the_reference_logits_and_can_be_replaced(program):
    checkpoint = shutil.copytree(ROOT / "tests/data/families/granitemoe", program.folder / "источник 源")
    container, logits = program.folder / "результат 果.waste", program.folder / "логиты.f32"
    convert = ["convert", checkpoint, container, "--format", "source", "--trunk-bits", "16"]
    program.run(*convert)
    assert "результат 果.waste is already a finished container" in program.run(*convert, code=1).stderr.decode()
    program.run(*convert, "--force")
    program.run("verify", container)

    ids = (checkpoint / "ids.txt").read_text().strip()
    expected = array.array("f", (checkpoint / "logits.f32").read_bytes())
    for isa, bound in [("portable", 1e-4), ("auto", 5e-3)]:
        program.run("eval", container, "--ids", ids, "--isa", isa, "--logits-out", logits)
        assert math.dist(array.array("f", logits.read_bytes()), expected) <= bound * math.hypot(*expected)
        logits.unlink()


def test_experts_are_read_unbuffered_and_overlapped(program, model):
    run = ["run", model, "--ids", "1,2,3", "-n", "8", "--temp", "0", "--cache", "min"]
    statistics = program.folder / "статистика.json"
    overlapped = program.run(*run, "--stats-json", statistics)
    assert overlapped.stdout == program.run(*run, "--io", "threads").stdout != b""
    assert '"overlapped"' in statistics.read_text()


def test_arguments_and_pipes_carry_any_script_unchanged(program, model):
    text = "héllo 模型 🙂\nb *"
    ids = program.run("tokenize", model, text, "--no-stdin").stdout
    assert program.run("detokenize", model, text=ids).stdout.decode().rstrip("\n") == text


def test_the_server_answers_keeps_its_port_and_stops_at_ctrl_c(program, model):
    with program.started("serve", model, "--port", "0", stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        port = await_text(server.stderr.fileno(), r"at http://[\d.]+:(\d+)\n")[1]
        request = {"messages": [{"role": "user", "content": "模型"}], "max_tokens": 5}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(port), timeout=PATIENCE_S)) as client:
            client.request("POST", "/v1/chat/completions", json.dumps(request), {"Content-Type": "application/json"})
            assert json.load(client.getresponse())["usage"]["completion_tokens"] == 5
        assert b"cannot listen" in program.run("serve", model, "--port", port, code=1).stderr
        server.send_signal(signal.SIGINT)
        assert server.wait(PATIENCE_S) == 0


def test_the_console_takes_and_prints_any_script_and_ctrl_c_stops_a_reply(program, model):
    keyboard, console = os.openpty()
    fcntl.ioctl(console, termios.TIOCSWINSZ, struct.pack("4H", 40, 200, 0, 0))
    modes = termios.tcgetattr(console)
    modes[0] &= ~termios.ICRNL  # Wine does this only once it reads, which may be after the first line is typed
    termios.tcsetattr(console, termios.TCSANOW, modes)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), console)
    own_terminal = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    with program.started(
        "chat", model, "--ignore-end", "-n", "30000", "--ctx", "32768", **streams, **own_terminal
    ) as chat:

        def enter(line, answer):
            os.write(keyboard, line.encode())
            await_text(keyboard, answer)

        await_text(keyboard, r"chat\.[\s\S]*>")
        enter("/system Привет é\r", r"\n[\s\S]*>")
        enter("/system\r", r"\n[\s\S]*Привет[\s\S]*é[\s\S]*>")
        enter("hello\r", r"\n[\s\S]{200}")
        enter("\x03", ">")
        enter('/system """one\rtwo"""\r', r"two[\s\S]*>")
        enter("/system\r", r"one[\s\S]*two[\s\S]*>")
        os.write(keyboard, b"/quit\r")
        assert chat.wait(PATIENCE_S) == 0


def test_a_link_in_the_store_is_seen_and_rm_spares_its_model(program, model):
    store = program.folder / "склад"
    store.mkdir()
    (store / "linked.waste").symlink_to(model)  # which Wine shows as a junction
    assert b"a link to" in program.run("list", "--store", store).stdout
    # Wine cannot remove such a link, so only the model's survival is checked.
    subprocess.run(program.line("rm", "linked", "--store", store), capture_output=True, timeout=PATIENCE_S)
    program.run("verify", model)


def test_pull_installs_over_a_folder_that_holds_the_users_files(program, model, monkeypatch):
    store = program.folder / "pulls"
    pulled = store / "acme--tiny.waste"
    shutil.copytree(model, store / "acme--tiny.waste.partial/container")  # as a pull leaves it just before installing
    pulled.mkdir()
    (pulled / "notes.txt").write_text("mine")
    with socket.socket() as closed_hub:
        closed_hub.bind(("127.0.0.1", 0))
        monkeypatch.setitem(program.environment, "HF_ENDPOINT", f"http://127.0.0.1:{closed_hub.getsockname()[1]}")
        program.run("pull", "hf:acme/tiny", "--store", store)
    program.run("verify", pulled)
    program.run("rm", "hf:acme/tiny", "--store", store)
    assert [file.name for file in pulled.iterdir()] == ["notes.txt"]


def test_settings_name_a_model_by_a_path_with_backslashes(program, model, monkeypatch):
    settings = program.folder / "settings.toml"
    settings.write_text(f"[models.'{on_windows(model)}']\nctx = 77\n", encoding="utf-8")
    monkeypatch.setitem(program.environment, "WASTE_SETTINGS", on_windows(settings))
    assert json.loads(program.run("plan", model, "--no-estimate", "--json").stdout)["ctx"] == 77


def test_the_wheel_answers_as_its_command_does(model):
    script = ROOT / "tests/windows/use_wheel.py"
    line = ["wine", os.environ["WASTE_PYTHON"], *map(on_windows, (script, model))]
    done = subprocess.run(line, input=b"", capture_output=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
