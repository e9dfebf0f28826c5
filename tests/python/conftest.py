"""These test the installed package: tools/ci/check-python installs it."""

import os
import runpy
import subprocess
import sysconfig
from pathlib import Path

import pytest
import waste_pipe

TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Nothing meets the user's store, settings, caches or token."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "HF_HOME"):
            patch.setenv(variable, str(home))
        for variable in ("WASTE_STORE", "WASTE_SETTINGS", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(scope="session")
def program():
    return Path(sysconfig.get_path("scripts"), "waste-pipe")


@pytest.fixture(scope="session")
def command(program):
    def output(*arguments):
        done = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    return output


@pytest.fixture(scope="session")
def noise(command, tmp_path_factory):
    container = tmp_path_factory.mktemp("models") / "bruit de 模型.waste"
    command("synth", TESTS / "server" / "tiny-config.json", container)
    return container


@pytest.fixture(scope="session")
def model(noise):
    """With a batch of 1, an answer cannot depend on how much of its prompt was reused."""
    with waste_pipe.Model(noise, batch=1, context=1024, threads=1) as opened:
        yield opened


@pytest.fixture(scope="session")
def script():
    return runpy.run_path(str(TESTS / "server" / "scripted.py"))


@pytest.fixture(scope="session")
def checkpoint(script, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    script["write_checkpoint"](folder)
    return folder


@pytest.fixture(scope="session")
def scripted(command, checkpoint, tmp_path_factory):
    container = tmp_path_factory.mktemp("models") / "scripted.waste"
    command("convert", checkpoint, container, "--trunk-bits", "8", "--threads", "1")
    with waste_pipe.Model(container, threads=1) as opened:
        yield opened


@pytest.fixture(scope="session")
def seeing():
    if not (folder := os.environ.get("WASTE_CONFORMANCE_DIR")):
        pytest.skip("WASTE_CONFORMANCE_DIR is not set")
    with waste_pipe.Model(Path(folder, "forward", "k3", "model.waste"), threads=1) as opened:
        yield opened
