"""Streams a model's answer to one message, through the C API and ctypes.

usage: python3 stream.py MODEL PROMPT

WASTE_PIPE_LIBRARY names the shared library where it is not installed.
"""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p

ERROR_BYTES = 1024
EventCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)


# Each struct's first fields. The library reads `size` bytes and takes the defaults for the rest.
class Turn(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("role", c_char_p), ("text", c_char_p)]


class GenerateOptions(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("max_tokens", c_size_t)]


class ReplyEvent(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("reasoning", c_void_p),
        ("reasoning_bytes", c_size_t),
        ("text", c_void_p),
        ("text_bytes", c_size_t),
    ]


def print_text(_user: int, address: int) -> int:
    event = ReplyEvent.from_address(address)
    sys.stdout.buffer.write(ctypes.string_at(event.text, event.text_bytes))
    sys.stdout.buffer.flush()
    return 0


def main(model: str, prompt: str) -> None:
    waste = ctypes.CDLL(os.environ.get("WASTE_PIPE_LIBRARY", "libwaste-pipe.so.0"))

    def call(name: str, *arguments: object) -> None:
        error = ctypes.create_string_buffer(ERROR_BYTES)
        if getattr(waste, name)(*arguments, error) != 0:
            sys.exit(error.value.decode(errors="replace"))

    engine, session = c_void_p(), c_void_p()
    waste.waste_conversation_create.restype = c_void_p
    conversation = c_void_p(waste.waste_conversation_create())
    message = Turn(ctypes.sizeof(Turn), b"user", prompt.encode())
    options = GenerateOptions(ctypes.sizeof(GenerateOptions), 32)
    try:
        call("waste_engine_open", os.fsencode(model), None, None, byref(engine))
        call("waste_session_create", engine, byref(session))
        call("waste_conversation_add_turn", conversation, byref(message))
        call("waste_session_reply", session, conversation, byref(options), EventCallback(print_text), None, None, None)
        print()
    finally:
        waste.waste_conversation_destroy(conversation)
        waste.waste_session_destroy(session)
        waste.waste_engine_close(engine)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
