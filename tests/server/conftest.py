import subprocess
from pathlib import Path

import pytest
from harness import BINARY, Server


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    container = tmp_path_factory.mktemp("models") / "tiny.waste"
    subprocess.run([BINARY, "synth", Path(__file__).with_name("tiny-config.json"), container], check=True)
    return container


@pytest.fixture(scope="session")
def server(model):
    """With --batch 1 an answer cannot depend on how much of its prompt was reused."""
    with Server(model, "--batch", "1", "--ctx", "512", "--max-body", "64K") as running:
        yield running


@pytest.fixture
def slow_server(model):
    """Reads so slowly that a prompt of thousands of tokens outlasts any test."""
    flags = "--batch 1 --cache min --io-limit 1M --ctx 16384 --parallel 2 --max-waiting 1"
    with Server(model, *flags.split()) as running:
        yield running
