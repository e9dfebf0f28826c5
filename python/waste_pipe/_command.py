"""The waste-pipe command that the package carries."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import certifi

from ._errors import StoreError

NATIVE = Path(__file__).with_name("native")
COMMAND = NATIVE / ("waste-pipe.exe" if os.name == "nt" else "waste-pipe")
_PREFIX = "waste-pipe: "


def environment() -> dict[str, str]:
    """A wheel's libcurl knows only where its builder kept certificates. Any variable of the user's outranks this."""
    return {**os.environ, "REQUESTS_CA_BUNDLE": os.environ.get("REQUESTS_CA_BUNDLE") or certifi.where()}


def run(name: str, *operands: str, options: Mapping[str, object], show_progress: bool = False) -> bytes:
    """The standard output of a subcommand. An option that is True is a switch, and None or False is left out."""
    flags = [
        f"--{flag}" if value is True else f"--{flag}={value}"
        for flag, value in options.items()
        if value is not None and value is not False
    ]
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            [COMMAND, name, *flags, "--", *operands],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env=environment(),
            encoding="utf-8",
            errors="replace",
        ) as process:
            line = ""
            try:
                for line in process.stderr or ():
                    if show_progress:
                        print(line, end="", file=sys.stderr, flush=True)
            except BaseException:
                process.terminate()
                process.wait()
                raise
        if process.returncode < 0:
            raise StoreError(f"waste-pipe {name} was ended by signal {-process.returncode}")
        if process.returncode > 0:
            raise StoreError(line.removeprefix(_PREFIX).strip())
        output.seek(0)
        return output.read()
