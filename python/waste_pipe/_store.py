"""Models by name. The command does the work, so names mean the same here as there."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _values as values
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
    return {"store": None if store is None else values.name(store, "store")}


def pull(
    name: str,
    *,
    store: AnyPath | None = None,
    format: str | None = None,
    bits: int | None = None,
    trunk_bits: int | None = None,
    threads: int | None = None,
    force: bool = False,
    progress: bool = True,
) -> StoredModel:
    """Downloads and converts a known model or "hf:OWNER/NAME", unless it is there. An interrupted pull resumes.

    The options are those of `waste-pipe pull`. Progress goes to sys.stderr.
    """
    options = {"json": True, "force": values.switch(force, "force"), **_folder(store)}
    if format is not None:
        options["format"] = values.name(format, "format")
    for field, value in {"bits": bits, "trunk_bits": trunk_bits, "threads": threads}.items():
        if value is not None:
            options[field.replace("_", "-")] = values.count(value, field)
    shown = values.switch(progress, "progress", default=True)
    output = run("pull", values.name(name, "name"), options=options, show_progress=shown)
    return _stored(json.loads(output))


def list_models(*, store: AnyPath | None = None) -> list[StoredModel]:
    return [_stored(entry) for entry in json.loads(run("list", options={"json": True, **_folder(store)}))["models"]]


def remove(name: str, *, store: AnyPath | None = None) -> None:
    """Deletes what a pull made, and nothing else."""
    run("rm", values.name(name, "name"), options=_folder(store))


def locate(model: AnyPath, store: AnyPath | None, download: bool = False) -> Path:
    text = values.name(model, "model")
    if not isinstance(model, str) or os.path.isdir(text):
        return Path(text).absolute()
    try:
        return Path(os.fsdecode(run("path", text, options=_folder(store))).rstrip("\r\n"))
    except StoreError:
        if not download:
            raise
    return pull(model, store=store).path
