import multiprocessing
import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import lanewise
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from random_graphs import make_model

X = np.float32([[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize("runtime", [onnxruntime, lanewise])
def test_a_program_written_for_onnx_runtime(runtime, affine, tmp_path):
    model, weight = affine()
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    path = tmp_path / "modèle 1.onnx"
    onnx.save(model, path)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for session in (
        runtime.InferenceSession(str(path), providers=["CPUExecutionProvider"]),
        runtime.InferenceSession(path, options, ["CPUExecutionProvider"]),
        runtime.InferenceSession(path.read_bytes(), sess_options=options),
    ):
        (x,) = session.get_inputs()
        assert (x.name, x.type, x.shape) == ("x", "tensor(float)", ["batch", 2])
        assert [output.name for output in session.get_outputs()] == ["product", "negated"]
        assert session.get_providers() == ["CPUExecutionProvider"]
        assert session.get_modelmeta().custom_metadata_map == {"labels": "cat,dog"}
        assert_array_equal(session.run(None, {"x": X}), [X @ weight, -X @ weight], strict=True)
        assert_array_equal(session.run(["negated"], {"x": X.tolist()}), [-X @ weight], strict=True)
        assert len(session.run(output_names=[], input_feed={"x": X}, run_options=None)) == 2


def test_settings(affine):
    model, _ = affine()
    isa = lanewise.available_isas()[0]
    session = lanewise.InferenceSession(model, 3, isa)
    assert (session.threads, session.isa) == (3, isa)
    with pytest.warns(UserWarning, match="CUDA"):
        lanewise.InferenceSession(model, providers=[("CUDAExecutionProvider", {})])
    with pytest.raises(ValueError, match=isa):
        lanewise.InferenceSession(model, isa="mmx")


def test_any_layout_of_input(affine):
    model, weight = affine()
    session = lanewise.InferenceSession(model)
    read_only = np.frombuffer(X.tobytes(), np.float32).reshape(X.shape)
    unaligned = np.frombuffer(b"0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in (np.asfortranarray(X), X[::-1], X.astype(">f4"), read_only, unaligned, X[:0]):
        assert_array_equal(session.run(None, {"x": x})[0], x @ weight)


def test_errors_name_the_cause(affine, tmp_path):
    session = lanewise.InferenceSession(affine()[0])
    for names, feed, words in [
        (None, {}, "'x' is missing"),
        (None, {"y": X}, "no input 'y'; it has 'x'"),
        (["sum"], {"x": X}, "no output 'sum'"),
        (None, {"x": X.astype(float)}, "'x' has the wrong type"),
        (None, {"x": X.T}, "'x' has the wrong shape"),
        (None, {"x": X.astype(complex)}, "'x'.*complex128"),
    ]:
        with pytest.raises(lanewise.InvalidArgumentError, match=words):
            session.run(names, feed)
    with pytest.raises(TypeError, match="input_feed"):
        session.run(None, [X])
    with pytest.raises(OSError, match="absent"):
        lanewise.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(lanewise.InvalidModelError, match="not an ONNX model"):
        lanewise.InferenceSession(b"\xff\xff")


def test_outputs_outlive_the_session_and_later_runs(affine):
    model, weight = affine(64)
    session = lanewise.InferenceSession(model)
    inputs = [np.full((64, 64), i, np.float32) for i in range(3)]
    outputs = [session.run(None, {"x": x})[0] for x in inputs]
    del session
    assert_array_equal(outputs, [x @ weight for x in inputs])
    assert outputs[0].flags.writeable


def test_a_run_leaves_nothing_to_the_next():
    feed = {"a": np.float32([5]), "b": np.float32([3])}
    nodes = [onnx.helper.make_node(op, ["a", "b"], [op]) for op in ("Sub", "Div")]
    session = lanewise.InferenceSession(make_model(nodes, feed, ["Sub", "Div"]))
    into = np.empty(1, np.float32)
    references = sys.getrefcount(into), sys.getrefcount(feed["a"])
    assert session.run(["Sub"], feed, out={"Sub": into}) == [2]
    assert (sys.getrefcount(into), sys.getrefcount(feed["a"])) == references
    assert session.run(None, {"b": np.float32([2]), "a": np.float32([8])}) == [6, 4]
    assert into == 2
    with pytest.raises(lanewise.InvalidArgumentError, match="'b' is missing"):
        session.run(None, {"a": feed["a"]})


def test_threads_share_a_session(affine):
    model, weight = affine(64)
    session = lanewise.InferenceSession(model, threads=2)
    inputs = [np.full((1 + i * 37 % 900, 64), i, np.float32) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda x: session.run(["product"], {"x": x})[0], inputs))
    for x, output in zip(inputs, outputs, strict=True):
        assert_array_equal(output, x @ weight)


def test_the_gil_is_released(affine):
    session = lanewise.InferenceSession(affine(512)[0], threads=1)
    feed = {"x": np.ones((512, 512), np.float32)}
    go, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: (go.wait(), ran.set()))
    interval = sys.getswitchinterval()
    # The other thread can then run only when this one lets go.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        for _ in range(100):
            if not ran.is_set():
                session.run(None, feed)
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_runs(affine):
    model, _ = affine(256)
    session = lanewise.InferenceSession(model, threads=2)
    feed = {"x": np.ones((256, 256), np.float32)}
    expected = session.run(None, feed)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(session.run(None, feed), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("size", [32, 600])
def test_a_pickle_holds_the_external_data(affine, tmp_path, size):
    model, weight = affine(size)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    session = lanewise.InferenceSession(tmp_path / "m.onnx", threads=3)
    pickled = pickle.dumps(session)
    for path in list(tmp_path.iterdir()):
        path.unlink()
    restored = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert restored.threads == 3
    assert_array_equal(restored.run(None, {"x": np.eye(size, dtype=np.float32)})[0], weight)
    if size == 32:
        assert pickle.dumps(session) == pickled
    else:
        with pytest.raises(pickle.PicklingError, match=r"w\.bin was changed or removed"):
            pickle.dumps(session)


def test_confined_external_data_stays_in_the_folder(affine, tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "outside.bin"
    folder.mkdir()
    path, data = folder / "m.onnx", folder / "w.bin"
    onnx.save(affine(600)[0], path, save_as_external_data=True, location=data.name)
    session = lanewise.InferenceSession(path, confine_external_data=True)
    assert pickle.loads(pickle.dumps(session)).__getstate__()["settings"][6] is True

    # A file elsewhere, of the same size and age, takes the data's place.
    status = data.stat()
    outside.write_bytes(bytes(status.st_size))
    os.utime(outside, ns=(status.st_atime_ns, status.st_mtime_ns))
    data.unlink()
    data.symlink_to(outside)
    with pytest.raises(pickle.PicklingError, match=r"w\.bin was changed"):
        pickle.dumps(session)
    with pytest.raises(lanewise.InvalidModelError, match="link leads outside"):
        lanewise.InferenceSession(path, confine_external_data=True)
    assert not lanewise.InferenceSession(path).run(None, {"x": np.ones((1, 600), "f")})[0].any()


def test_winograd_can_be_turned_off_and_pickles_carry_that():
    random = np.random.default_rng(0)
    weights = random.standard_normal((32, 32, 3, 3), np.float32)
    feed = {"x": random.standard_normal((1, 32, 16, 16), np.float32)}
    model = make_model(
        [onnx.helper.make_node("Conv", ["x", "w"], ["y"])], feed, ["y"], {"w": weights}
    )
    direct = lanewise.conv(feed["x"], weights)
    session = pickle.loads(pickle.dumps(lanewise.InferenceSession(model, winograd=False)))
    np.testing.assert_array_equal(session.run(None, feed)[0], direct)
    assert not np.array_equal(lanewise.InferenceSession(model).run(None, feed)[0], direct)
