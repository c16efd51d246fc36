"""Deadlines, cancelling, Ctrl-C and memory limits."""

import os
import signal
import threading

import lanewise
import numpy as np
import pytest
from onnx import helper
from random_graphs import make_model, subgraph

ENDLESS = {"n": np.array(2**62), "x": np.ones(1, np.float32)}


@pytest.fixture
def loop():
    body = subgraph([], ["i", "go", "v"], ["go", "v"])
    session = lanewise.InferenceSession(
        make_model([helper.make_node("Loop", ["n", "", "x"], ["y"], body=body)], ENDLESS, ["y"])
    )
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
    with pytest.raises(KeyboardInterrupt):
        loop.run(None, ENDLESS)
    signal.signal(signal.SIGINT, previous)


def test_a_memory_limit_is_an_error_that_the_session_survives():
    feed = {"shape": np.array([2**20])}
    model = make_model([helper.make_node("ConstantOfShape", ["shape"], ["y"])], feed, ["y"])
    session = lanewise.InferenceSession(model, memory_limit=2**20)
    with pytest.raises(MemoryError, match="memory limit"):
        session.run(None, feed)
    assert session.run(None, {"shape": np.array([3])})[0].tolist() == [0, 0, 0]
    assert 0 < session.memory_bytes <= 2**20
