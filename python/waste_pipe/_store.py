"""Models by name. The command does the work, so names mean the same here as there."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._command import run
from ._errors import StoreError
from ._options import AnyPath


@dataclass(frozen=True)
class StoredModel:
    name: str
    path: Path
    source: str | None
    commit: str | None
    bytes: int
    ready: bool
    """False for a download that is unfinished."""


def _stored(entry: dict[str, Any]) -> StoredModel:
    return StoredModel(
        entry["name"], Path(entry["path"]), entry["source"], entry["commit"], entry["bytes"], entry["ready"]
    )


def _folder(store: AnyPath | None) -> dict[str, object]:
    return {"store": None if store is None else os.path.expanduser(store)}


def pull(
    name: str,
    *,
    store: AnyPath | None = None,
    format: str | None = None,
    bits: float | None = None,
    trunk_bits: int | None = None,
    threads: int | None = None,
    force: bool = False,
    progress: bool = True,
) -> StoredModel:
    """Downloads and converts a known model or "hf:OWNER/NAME", unless it is there. An interrupted pull resumes.

    The options are those of `waste-pipe pull`. Progress goes to sys.stderr.
    """
    options = {"format": format, "bits": bits, "trunk-bits": trunk_bits, "threads": threads, "force": force}
    output = run("pull", name, options={"json": True, **options, **_folder(store)}, show_progress=progress)
    return _stored(json.loads(output))


def list_models(*, store: AnyPath | None = None) -> list[StoredModel]:
    return [_stored(entry) for entry in json.loads(run("list", options={"json": True, **_folder(store)}))["models"]]


def remove(name: str, *, store: AnyPath | None = None) -> None:
    """Deletes what a pull made, and nothing else."""
    run("rm", name, options=_folder(store))


def locate(model: AnyPath, store: AnyPath | None, download: bool = False) -> Path:
    text = os.path.expanduser(model)
    if not isinstance(model, str) or os.path.isdir(text):
        return Path(text).absolute()
    try:
        return Path(os.fsdecode(run("path", text, options=_folder(store))).rstrip("\r\n"))
    except StoreError:
        if not download:
            raise
    return pull(model, store=store).path
