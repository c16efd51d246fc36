"""Programs written for ONNX Runtime. Where `runtime` is a parameter, they run on both."""

import json
import queue
import subprocess
import sys
from pathlib import Path

import lanewise
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

CPU = "CPUExecutionProvider"
X = np.float32([[1, 2], [3, 4], [5, 6]])


@pytest.fixture(params=[onnxruntime, lanewise], ids=["onnxruntime", "lanewise"])
def runtime(request):
    return request.param


@pytest.fixture
def model(affine):
    return affine()[0].SerializeToString()


@pytest.fixture
def product(affine):
    return X @ affine()[1]


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_defaults(name):
    theirs, ours = getattr(onnxruntime, name)(), getattr(lanewise, name)()
    settings = [key for key in dir(ours) if key[0] != "_" and not callable(getattr(ours, key))]
    assert len(settings) > 5
    for key in set(settings) - {"timeout"}:
        value = getattr(theirs, key)
        assert getattr(ours, key) == getattr(value, "value", value), key


def test_config_entries(runtime):
    options = runtime.SessionOptions()
    options.add_session_config_entry("a.key", "1")
    assert options.get_session_config_entry("a.key") == "1"
    with pytest.raises(RuntimeError, match=r"a\.key"):
        runtime.SessionOptions().get_session_config_entry("a.key")
    run_options = runtime.RunOptions()
    run_options.add_run_config_entry("b", "2")
    assert run_options.get_run_config_entry("b") == "2"


def test_constructor_and_providers(runtime, model, product):
    runtime.set_default_logger_severity(3)
    runtime.set_default_logger_verbosity(0)
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 3)
    for arguments in ((options, [CPU], [{}]), (None, None, None), (options, [(CPU, {})], None)):
        session = runtime.InferenceSession(model, *arguments, disabled_optimizers=[])
        session.disable_fallback()
        session.set_providers([CPU])
        assert session.get_provider_options() == {CPU: {}}
        assert_array_equal(session.run(None, {"x": X})[0], product)
    assert session.get_inputs()[0].shape == [3, 2]
    assert session.get_session_options().intra_op_num_threads == 0
    with pytest.raises(ValueError, match="same length"):
        runtime.InferenceSession(model, None, [CPU], [{}, {}], enable_fallback=False)


def test_onnx_runtimes_own_options_are_taken(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    assert lanewise.InferenceSession(model, sess_options=options).threads == 3


def test_metadata_and_inferred_shapes(runtime):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21], producer_name: "maker", domain: "org.example",
         model_version: 7, doc_string: "of the model", metadata_props: ["k": "v"]>
        named (float[batch, 3, ?] x) => (float[] t, float[rows, ?, ?] c, int64[] s) {
            t = Transpose(x)
            c = Concat<axis = 1>(x, x)
            s = Shape(x)
        }""")
    model.graph.doc_string = "of the graph"
    session = runtime.InferenceSession(model.SerializeToString())
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.version) == ("maker", "org.example", 7)
    assert (meta.description, meta.graph_description) == ("of the model", "of the graph")
    assert (meta.graph_name, meta.custom_metadata_map) == ("named", {"k": "v"})
    shapes = [output.shape for output in session.get_outputs()]
    assert shapes == [[None, 3, "batch"], ["rows", 6, None], [3]]


def test_ort_values(runtime, model, product):
    x = X.copy()
    value = runtime.OrtValue.ortvalue_from_numpy(x)
    assert (value.shape(), value.data_type(), value.element_type()) == ([3, 2], "tensor(float)", 1)
    assert (value.device_name(), value.tensor_size_in_bytes()) == ("cpu", 24)
    assert value.is_tensor() and value.has_value() and not value.is_tensor_sequence()
    assert value.data_ptr() == x.ctypes.data
    session = runtime.InferenceSession(model)
    assert_array_equal(session.run(None, {"x": value})[0], product)
    value.update_inplace(2 * X)
    (result,) = session.run_with_ort_values(["negated"], {"x": value})
    assert_array_equal(result.numpy(), -2 * product, strict=True)
    assert_array_equal(np.from_dlpack(result), np.asarray(result))
    bits = runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(np.uint16([1]), 16)
    assert bits.data_type() == "tensor(bfloat16)"


def test_an_ort_value_of_a_type_that_dlpack_lacks():
    x = np.array([1, -2], ml_dtypes.bfloat16)
    assert_array_equal(lanewise.neg(lanewise.OrtValue.ortvalue_from_numpy(x)), -x, strict=True)


def test_io_binding(runtime, model, product):
    session = runtime.InferenceSession(model)
    binding = session.io_binding()
    x, out = X.copy(), np.empty_like(X)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("negated")
    binding.bind_output("product", "cpu", 0, onnx.TensorProto.FLOAT, out.shape, out.ctypes.data)
    for factor in (1, 3):
        x[:] = factor * X
        session.run_with_iobinding(binding)
        assert_array_equal(out, factor * product)
        assert_array_equal(binding.copy_outputs_to_cpu(), [-out, out])
    assert binding.get_outputs()[1].data_ptr() == out.ctypes.data

    binding.clear_binding_inputs()
    binding.clear_binding_outputs()
    value = runtime.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32)
    binding.bind_ortvalue_output("product", value)
    binding.bind_cpu_input("x", X)
    session.run_with_iobinding(binding, runtime.RunOptions())
    assert_array_equal(value.numpy(), product)
    binding.bind_ortvalue_input("x", runtime.OrtValue.ortvalue_from_numpy(X[:1]))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


def test_run_async(runtime, model, product):
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 2
    session, calls = runtime.InferenceSession(model, options), queue.Queue()

    def callback(results, user_data, error):
        calls.put(([result.copy() for result in results], user_data, error))

    session.run_async(["product"], {"x": X}, callback, "mine")
    results, user_data, error = calls.get(timeout=60)
    assert (user_data, error) == ("mine", "")
    assert_array_equal(results, [product])
    session.run_async(["product"], {"x": X.T.copy()}, callback, None)
    results, _, error = calls.get(timeout=60)
    assert results == [] and "x" in error


def test_profiling(runtime, model, tmp_path):
    assert runtime.InferenceSession(model).end_profiling() == ""
    options = runtime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "trace")
    session = runtime.InferenceSession(model, options)
    for _ in range(2):
        session.run(None, {"x": X})
    assert session.get_profiling_start_time_ns() > 0
    path = Path(session.end_profiling())
    assert list(tmp_path.iterdir()) == [path]
    events = json.loads(path.read_text())
    assert sum(event["name"] == "model_run" for event in events) == 2
    kernels = [event for event in events if event["name"].endswith("_kernel_time")]
    assert [event["args"]["op_name"] for event in kernels] == ["MatMul", "Neg"] * 2
    assert all(event["ph"] == "X" and event["dur"] >= 0 <= event["ts"] for event in kernels)


def test_external_data_for_a_model_in_memory(runtime, affine, product, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(affine()[0], path, save_as_external_data=True, location="w.bin", size_threshold=0)
    data = np.fromfile(tmp_path / "w.bin", np.uint8)
    by_folder, by_buffer = runtime.SessionOptions(), runtime.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    by_folder.add_session_config_entry(key, str(tmp_path))
    by_buffer.add_external_initializers_from_files_in_memory(["w.bin"], [data], [data.size])
    for options in (by_folder, by_buffer):
        session = runtime.InferenceSession(path.read_bytes(), options)
        assert_array_equal(session.run(None, {"x": X})[0], product)


def test_what_lanewise_does_not_do_warns_or_fails(model, tmp_path):
    options = lanewise.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    with pytest.warns(UserWarning, match="optimized_model_filepath"):
        lanewise.InferenceSession(model, options)
    with pytest.warns(UserWarning, match="ops.so"):
        options.register_custom_ops_library("ops.so")
    with pytest.raises(lanewise.UnsupportedError, match="'w'"):
        options.add_initializer("w", X)
    with pytest.raises(lanewise.UnsupportedError, match="cuda"):
        lanewise.OrtValue.ortvalue_from_numpy(X, "cuda")
    with pytest.raises(lanewise.InvalidArgumentError, match="address 0"):
        lanewise.InferenceSession(model).io_binding().bind_input("x", "cpu", 0, 1, [1, 2], 0)
    with pytest.raises(TypeError, match="memory_limt"):
        lanewise.InferenceSession(model, memory_limt=1)


STAND_IN = """
import importlib.metadata, importlib.util, multiprocessing, sys, warnings
import lanewise

def version_in_worker():
    import onnxruntime
    return onnxruntime.lanewise_version

if __name__ == "__main__":
    if sys.argv[1] == "late":
        import onnxruntime
    with warnings.catch_warnings(record=True) as caught:
        lanewise.replace_onnxruntime()
        lanewise.replace_onnxruntime()
    assert len(caught) == (sys.argv[1] == "late"), caught

    import onnxruntime as ort
    import onnxruntime.backend
    from onnxruntime.capi import _pybind_state
    from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidProtobuf, NoSuchFile

    assert ort.InferenceSession is InferenceSession is lanewise.InferenceSession
    assert _pybind_state.get_available_providers() == ["CPUExecutionProvider"]
    assert importlib.metadata.version("onnxruntime") == ort.__version__
    assert importlib.util.find_spec("onnxruntime.quantization") is None
    for model, error in (("absent.onnx", NoSuchFile), (b"\\xff", InvalidProtobuf), (b"", Fail)):
        try:
            ort.InferenceSession(model, made_up=1)
        except error:
            continue
        sys.exit(f"no {error}")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(version_in_worker) == lanewise.__version__
"""


@pytest.mark.parametrize("when", ["first", "late"])
def test_replace_onnxruntime(when, tmp_path):
    (tmp_path / "program.py").write_text(STAND_IN)
    subprocess.run([sys.executable, "program.py", when], check=True, cwd=tmp_path, timeout=120)


def test_the_stand_in_has_each_of_the_exceptions():
    from lanewise.stand_in.onnxruntime.capi import onnxruntime_pybind11_state as ours

    theirs = vars(onnxruntime.capi.onnxruntime_pybind11_state)
    names = [k for k, v in theirs.items() if isinstance(v, type) and issubclass(v, Exception)]
    assert "EPFail" in names
    assert all(issubclass(getattr(ours, name), lanewise.Error) for name in names)
