"""Run by Windows' Python with the wheel installed: the library must answer as the command does."""

import subprocess
import sys

import waste_pipe

question = "Name a colour."
command = [sys.executable, "-m", "waste_pipe", "run", sys.argv[1], question, "-n", "16", "--temp", "0", "--no-stdin"]
printed = subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")
with waste_pipe.Model(sys.argv[1]) as model:
    reply = "".join(model.chat(question, max_tokens=16, temperature=0))
    assert model.stats().io_backend == "overlapped"
assert reply.strip() == printed.strip() != "", (reply, printed)
