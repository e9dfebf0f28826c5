import asyncio
import inspect
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import waste_pipe
from waste_pipe import Model

PATIENCE_S = 60
# Reads so slowly that a long prompt or reply outlasts any test.
SLOW = {"batch": 1, "cache": 0, "io_limit": "1M", "context": 16384, "threads": 1}
ENDLESS = {"max_tokens": 16000, "ignore_end_token": True}


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def is_idle():
    return all(thread.name != "waste-pipe" for thread in threading.enumerate())


@pytest.fixture
def slow(noise):
    with Model(noise, **SLOW) as model:
        yield model


@pytest.mark.parametrize("sessions", [1, 3])
def test_threads_get_the_answers_that_they_would_alone(model, noise, sessions):
    prompts = [f"Question {number}" for number in range(8)]
    expected = [model.chat(prompt, max_tokens=8).result().text for prompt in prompts]
    with Model(noise, batch=1, threads=1, sessions=sessions) as shared, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda prompt: shared.chat(prompt, max_tokens=8).result().text, prompts)) == expected


def test_two_streams_can_be_read_by_turns_with_one_session(model):
    streams = [model.generate([1], max_tokens=4, logit_bias={ord(letter): 100}) for letter in "ab"]
    assert list(zip(*streams, strict=True)) == [("a", "b")] * 4


def test_python_runs_while_a_prompt_is_computed_and_closing_cancels_it(slow):
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(slow.generate("x" * 16000).result)
        eventually(lambda: slow.stats().bytes_read > 0)
        assert not reply.done()
        slow.close()
        assert reply.result(PATIENCE_S).reason == "cancelled"
    with pytest.raises(waste_pipe.Error, match="closed"):
        slow.chat("a").result()


def test_leaving_a_loop_or_closing_a_stream_ends_the_work(slow):
    for _ in slow.generate("a", **ENDLESS):
        break
    eventually(is_idle)
    with slow.generate("a", **ENDLESS) as stream:
        first = next(stream)
    eventually(is_idle)
    assert (stream.result().text, stream.result().reason) == (first, "cancelled")


def test_a_cancelled_task_closes_a_stream_that_is_computed_or_waits_its_turn(slow):
    async def read(stream):
        with stream:
            await asyncio.to_thread(stream.result)

    async def cancel_each():
        first, second = slow.generate("x" * 16000), slow.generate("y")
        computed = asyncio.create_task(read(first))
        await asyncio.to_thread(eventually, lambda: slow.stats().bytes_read > 0)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(read(second), 0.2)
        assert second.result().reason == "cancelled"
        computed.cancel()
        with pytest.raises(asyncio.CancelledError):
            await computed
        assert first.result().reason == "cancelled"

    asyncio.run(cancel_each())
    eventually(is_idle)


def test_threads_that_wait_for_one_stream_all_get_its_reply(slow):
    stream = slow.generate("a", max_tokens=3, logit_bias={ord("b"): 100})
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: stream.result().text, range(3))) == ["bbb"] * 3


def test_ctrl_c_interrupts_a_prompt_and_the_model_goes_on(slow):
    def press_ctrl_c():
        eventually(lambda: slow.stats().bytes_read > 0)
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    stream = slow.generate("x" * 16000)
    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=press_ctrl_c).start()
        stream.result()
    signal.signal(signal.SIGINT, previous)
    eventually(is_idle)
    assert slow.generate("a", max_tokens=1).result().reason == "max_tokens"


def test_ctrl_c_at_each_point_of_a_short_call_leaves_the_model_to_other_threads(noise):
    def interrupt(frame, event, _):
        """Where the interpreter runs a signal's handler."""
        if event == "call" and frame.f_code.co_flags & inspect.CO_GENERATOR and sys.version_info < (3, 11):
            return  # a profiler's exception, unlike a signal's, would skip the generator's `finally`
        if event in ("call", "c_return") and next(points) == chosen:
            raise KeyboardInterrupt

    model = Model(noise, threads=1)
    for chosen in itertools.count():
        points = itertools.count()
        with suppress(KeyboardInterrupt):
            sys.setprofile(interrupt)
            model.tokenize("a")
            sys.setprofile(None)
            assert chosen > 0
            break
    closer = threading.Thread(target=model.close, daemon=True)
    closer.start()
    eventually(lambda: not closer.is_alive())


def test_an_error_in_a_callback_reaches_the_caller_and_ends_the_work(slow):
    with pytest.raises(ZeroDivisionError):
        slow.generate("x" * 16000, on_progress=lambda *_: 1 / 0).result()
    eventually(is_idle)


def run_python(noise, body):
    opening = f"import os, sys, waste_pipe\nmodel = waste_pipe.Model(sys.argv[1], **{SLOW})\n"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", opening + body, noise]
    environment = {**os.environ, "MALLOC_PERTURB_": "165"}  # glibc then spoils what is freed
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_program_may_end_in_the_middle_of_a_reply(noise):
    assert run_python(noise, f"stream = model.generate('a', **{ENDLESS})\nprint(len(next(stream)) > 0)") == "True\n"


def test_a_model_that_is_open_at_exit_writes_its_trace(noise, tmp_path):
    trace = tmp_path / "trace.json"
    run_python(noise, f"traced = waste_pipe.Model(sys.argv[1], trace_file={str(trace)!r})\ntraced.logits('a')")
    assert json.loads(trace.read_text())


def test_a_half_read_stream_and_a_model_may_be_collected_in_a_cycle(noise):
    body = """
import gc, threading

class Owner:
    def __del__(self):
        try:
            self.model.stats()
        except waste_pipe.Error as error:
            print(error)

owner = Owner()
owner.cycle, owner.model, owner.stream = owner, model, model.generate("a", max_tokens=2, logit_bias={65: 100})
next(owner.stream)
for thread in set(threading.enumerate()) - {threading.main_thread()}:
    thread.join()
thread = owner = model = None
gc.collect()
"""
    assert run_python(noise, body) == "the model is closed\n"


def test_a_signal_handler_may_close_the_model_that_it_interrupts(noise):
    body = """
import signal
signal.signal(signal.SIGINT, lambda *_: model.close())
with model._engine.borrow():  # as in the middle of stats()
    signal.raise_signal(signal.SIGINT)
print("closed")
"""
    assert run_python(noise, body) == "closed\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("stream", ["model.chat('a')", "begun"])
def test_a_forked_child_is_refused_and_can_exit(noise, stream):
    body = f"""
begun = model.generate("a", **{ENDLESS})
next(begun)
if os.fork() == 0:
    try:
        {stream}.result()
    except waste_pipe.Error as error:
        print(error)
    del model, begun
else:
    assert os.wait()[1] == 0
"""
    assert "across a fork" in run_python(noise, body)
