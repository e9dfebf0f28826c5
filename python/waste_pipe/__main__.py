"""`waste-pipe` and `python -m waste_pipe`."""

import os
import signal
import subprocess
import sys

from ._command import COMMAND, environment


def main() -> None:
    arguments = [str(COMMAND), *sys.argv[1:]]
    if os.name == "posix":
        os.execve(COMMAND, arguments, environment())
    # Windows cannot replace a process, and its console sends Ctrl-C to both.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(arguments, env=environment()))


if __name__ == "__main__":
    main()
