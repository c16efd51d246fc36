"""Deadlines, cancelling, Ctrl-C, memory limits, exiting, and giving up the GIL."""

import os
import signal
import subprocess
import sys
import threading

import lanewise
import numpy as np
import pytest
from onnx import helper
from random_graphs import make_model, subgraph

ENDLESS = {"n": np.array(2**62), "x": np.ones(1, np.float32)}


def loop_model():
    body = subgraph([], ["i", "go", "v"], ["go", "v"])
    return make_model([helper.make_node("Loop", ["n", "", "x"], ["y"], body=body)], ENDLESS, ["y"])


@pytest.fixture
def loop():
    session = lanewise.InferenceSession(loop_model())
    yield session
    assert session.run(None, ENDLESS | {"n": np.array(2)})[0] == 1


def test_a_timeout_ends_a_run(loop):
    with pytest.raises(lanewise.CancelledError, match="deadline"):
        loop.run(None, ENDLESS, lanewise.RunOptions(timeout=0.01))


def test_another_thread_ends_a_run_even_after_a_tiny_one(loop):
    for _ in range(3):
        loop.run(None, ENDLESS | {"n": np.array(0)})
    options = lanewise.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(lanewise.CancelledError, match="cancelled"):
        loop.run(None, ENDLESS, options)


def test_ctrl_c_ends_a_run(loop):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            loop.run(None, ENDLESS)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_memory_limit_is_an_error_that_the_session_survives():
    feed = {"shape": np.array([2**20])}
    model = make_model([helper.make_node("ConstantOfShape", ["shape"], ["y"])], feed, ["y"])
    session = lanewise.InferenceSession(model, memory_limit=2**20)
    with pytest.raises(MemoryError, match="memory limit"):
        session.run(None, feed)
    assert session.run(None, {"shape": np.array([3])})[0].tolist() == [0, 0, 0]
    assert 0 < session.memory_bytes <= 2**20


def test_a_run_that_is_terminated_beforehand_does_not_start(loop):
    with pytest.raises(lanewise.CancelledError, match="cancelled"):
        loop.run(None, ENDLESS | {"n": np.array(0)}, lanewise.RunOptions(terminate=True))


DAEMON = """
import contextlib, sys, threading, time
import lanewise, numpy as np

model = sys.stdin.buffer.read()
session = lanewise.InferenceSession(model)
large = np.ones((512, 512), np.float32)
feed = {{"n": np.array(1000), "x": np.ones(1, np.float32)}}
endless = feed | {{"n": np.array(2**62)}}
inside = threading.Event()

def stall(*arguments, **keywords):
    while True:
        inside.set()
        time.sleep(0.001)

def stalling(name, wrap=lambda method: method):
    return type("Stalling", (), {{name: wrap(stall)}})()

def work():
    while True:
        with contextlib.suppress(lanewise.Error):
            inside.set()
            {call}

class SlowExit:
    # Keeps the interpreter finalizing until the daemon has asked for the GIL.
    def __del__(self, sleep=time.sleep):
        sleep(0.25)

sys.modules["slow_exit"] = SlowExit()
threading.Thread(target=work, daemon=True).start()
inside.wait()
time.sleep(0.02)
"""


@pytest.mark.parametrize(
    "call",
    [
        "lanewise.InferenceSession(model)",
        "lanewise.InferenceSession(b'damaged')",
        "session.run(None, feed)",
        "session.run(None, endless)",
        "session.run(None, endless, lanewise.RunOptions(timeout=0.05))",
        "session.run(None, endless, stalling('terminate', property))",
        "session.run(None, feed | {'x': stalling('__array__')})",
        "session.run(stalling('__iter__'), feed)",
        "session.run(None, stalling('keys'))",
        "lanewise.matmul(large, large)",
        "lanewise.identity(large.T)",
        "lanewise.neg(stalling('__dlpack__'))",
    ],
)
def test_python_exits_while_a_daemon_thread_is_inside(call):
    result = subprocess.run(
        [sys.executable, "-c", DAEMON.format(call=call)],
        input=loop_model().SerializeToString(),
        capture_output=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, b"")


def lets_others_run(tiny, then):
    """Whether another thread usually gets to run during `then()`, after many calls of `tiny()`."""

    def once():
        go, ran = threading.Event(), threading.Event()
        thread = threading.Thread(target=lambda: (go.wait(), ran.set()))
        thread.start()
        for _ in range(50):
            tiny()
        go.set()
        then()
        result = ran.is_set()
        thread.join()
        return result

    interval = sys.getswitchinterval()
    # The other thread can then run only when this one lets go.
    sys.setswitchinterval(1000)
    try:
        return sum(once() for _ in range(9)) > 4
    finally:
        sys.setswitchinterval(interval)


def test_an_if_that_turns_heavy_releases_the_gil():
    heavy = [
        helper.make_node("Expand", ["x", "shape"], ["square"]),
        helper.make_node("MatMul", ["square", "square"], ["product"]),
    ]
    node = helper.make_node(
        "If",
        ["heavy"],
        ["y"],
        then_branch=subgraph(heavy, [], ["product"]),
        else_branch=subgraph([helper.make_node("Neg", ["x"], ["negated"])], [], ["negated"]),
    )
    feed = {"heavy": np.array(False), "x": np.ones(1, np.float32), "shape": np.array([1024, 1024])}
    session = lanewise.InferenceSession(make_model([node], feed, ["y"]), threads=1)
    assert lets_others_run(
        lambda: session.run(None, feed), lambda: session.run(None, feed | {"heavy": np.array(True)})
    )


def test_a_loop_of_tiny_steps_that_turns_long_releases_the_gil(loop):
    def long():
        # The timeout is shorter than the interval at which a run polls Python.
        with pytest.raises(lanewise.CancelledError):
            loop.run(None, ENDLESS, lanewise.RunOptions(timeout=0.06))

    assert lets_others_run(lambda: loop.run(None, ENDLESS | {"n": np.array(0)}), long)


@pytest.mark.parametrize("into", [False, True])
def test_an_operator_whose_values_make_it_heavy_releases_the_gil(into):
    def expand(count):
        x, shape = np.ones(1, np.float32), np.array([count])
        out = np.empty(count, np.float32) if into else None
        return lambda: lanewise.expand(x, shape, out=out)

    assert lets_others_run(expand(1), expand(2**26))
    lanewise.trim()
