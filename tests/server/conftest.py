import subprocess
from pathlib import Path

import pytest
from harness import BINARY, Server
from scripted import write_checkpoint


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No command that a test starts meets the user's store, settings or caches."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            patch.setenv(variable, str(home))
        for variable in ("WASTE_STORE", "WASTE_SETTINGS"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    container = tmp_path_factory.mktemp("models") / "tiny.waste"
    subprocess.run([BINARY, "synth", Path(__file__).with_name("tiny-config.json"), container], check=True)
    return container


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Two models, which answer differently."""
    folder = tmp_path_factory.mktemp("store")
    for seed, name in enumerate(["one", "two"]):
        config = Path(__file__).with_name("tiny-config.json")
        subprocess.run([BINARY, "synth", config, folder / f"{name}.waste", "--seed", str(seed)], check=True)
    return folder


@pytest.fixture(scope="session")
def server(model):
    """With --batch 1 an answer cannot depend on how much of its prompt was reused."""
    with Server(model, "--batch", "1", "--ctx", "512", "--max-body", "64K") as running:
        yield running


@pytest.fixture(scope="session")
def scripted_model(tmp_path_factory):
    checkpoint, container = tmp_path_factory.mktemp("checkpoint"), tmp_path_factory.mktemp("models") / "scripted.waste"
    write_checkpoint(checkpoint)
    subprocess.run([BINARY, "convert", checkpoint, container, "--trunk-bits", "8", "--threads", "1"], check=True)
    return container


@pytest.fixture(scope="session")
def scripted(scripted_model):
    with Server(scripted_model, "--ctx", "16384") as running:
        yield running


@pytest.fixture
def gpt(server):
    return server.openai()


@pytest.fixture
def claude(server):
    return server.anthropic()


@pytest.fixture
def slow_server(model):
    """Reads so slowly that a prompt of thousands of tokens outlasts any test."""
    flags = "--batch 1 --cache min --io-limit 1M --ctx 16384 --parallel 2 --max-waiting 1"
    with Server(model, *flags.split()) as running:
        yield running
