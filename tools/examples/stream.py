"""Streams a model's answer to one message, through the C API and ctypes.

usage: python3 stream.py MODEL PROMPT

WASTE_PIPE_LIBRARY names the shared library where it is not installed.
"""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_int, c_int32, c_size_t, c_void_p

ERROR_BYTES = 1024
PieceCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_int32, c_void_p, c_size_t)


class Message(ctypes.Structure):
    _fields_ = [("role", c_char_p), ("text", c_char_p), ("images", c_void_p), ("image_count", c_size_t)]


class GenerateOptions(ctypes.Structure):
    """The struct's first fields. The library reads `size` bytes and takes the defaults for the rest."""

    _fields_ = [("size", c_size_t), ("max_tokens", c_size_t)]


def print_piece(_user: int, _token: int, text: int, text_bytes: int) -> int:
    sys.stdout.buffer.write(ctypes.string_at(text, text_bytes))
    sys.stdout.buffer.flush()
    return 0


def main(model: str, prompt: str) -> None:
    waste = ctypes.CDLL(os.environ.get("WASTE_PIPE_LIBRARY", "libwaste-pipe.so.0"))

    def call(name: str, *arguments: object) -> None:
        error = ctypes.create_string_buffer(ERROR_BYTES)
        if getattr(waste, name)(*arguments, error) != 0:
            sys.exit(error.value.decode(errors="replace"))

    engine, session = c_void_p(), c_void_p()
    message = Message(b"user", prompt.encode())
    options = GenerateOptions(ctypes.sizeof(GenerateOptions), 32)
    try:
        call("waste_engine_open", os.fsencode(model), None, None, byref(engine))
        call("waste_session_create", engine, byref(session))
        call("waste_session_prefill_chat", session, byref(message), c_size_t(1), None)
        call("waste_session_generate", session, byref(options), PieceCallback(print_piece), None, None, None)
        print()
    finally:
        waste.waste_session_destroy(session)
        waste.waste_engine_close(engine)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
