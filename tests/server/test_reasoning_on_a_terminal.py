"""Here rather than with the command's tests, because this is where a model that reasons is made."""

import contextlib
import os
import pty
import subprocess

from harness import BINARY, PATIENCE_S
from scripted import THOUGHT


def test_reasoning_is_set_apart_and_stays_out_of_the_output(scripted_model):
    ours, theirs = pty.openpty()
    command = [BINARY, "run", scripted_model, "hello", "--threads", "1", "--no-stdin"]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=environment, timeout=PATIENCE_S)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # which is how a terminal ends
        while piece := os.read(ours, 4096):
            shown += piece
    os.close(ours)

    dimmed = "".join(part.split("\x1b[22m")[0] for part in shown.decode().split("\x1b[2m")[1:])
    assert dimmed.splitlines() == ["Thinking...", THOUGHT, "...done thinking.", ""]
    assert result.returncode == 0 and THOUGHT.encode() not in result.stdout
