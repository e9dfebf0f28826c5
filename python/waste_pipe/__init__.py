"""Runs mixture-of-experts language models larger than RAM by streaming experts from SSD.

with waste_pipe.Model("granite3.1-1b", download=True, budget="2G") as model:
    for text in model.chat("Why is the sky blue?"):
        print(text, end="", flush=True)
"""

from ._conversation import Message, Schema, Tool
from ._errors import (
    BadFileError,
    ContextFullError,
    Error,
    FileError,
    InvalidArgumentError,
    OutOfMemoryError,
    StoreError,
    UnsupportedError,
)
from ._figures import ChatFormat, MemoryPlan, ModelInfo, Sampling, StageStats, Stats
from ._model import Model, describe, plan
from ._options import EngineOptions, GenerateOptions, Size
from ._reply import Event, Logprob, Reply, StopReason, Stream, ToolCall, Usage
from ._store import StoredModel, list_models, pull, remove
from ._version import __version__

__all__ = [
    "BadFileError",
    "ChatFormat",
    "ContextFullError",
    "EngineOptions",
    "Error",
    "Event",
    "FileError",
    "GenerateOptions",
    "InvalidArgumentError",
    "Logprob",
    "MemoryPlan",
    "Message",
    "Model",
    "ModelInfo",
    "OutOfMemoryError",
    "Reply",
    "Sampling",
    "Schema",
    "Size",
    "StageStats",
    "Stats",
    "StopReason",
    "StoreError",
    "StoredModel",
    "Stream",
    "Tool",
    "ToolCall",
    "UnsupportedError",
    "Usage",
    "__version__",
    "describe",
    "list_models",
    "plan",
    "pull",
    "remove",
]
