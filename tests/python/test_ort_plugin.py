"""The plug-in, inside ONNX Runtime's own wheel."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lanewise
import numpy as np
import onnx
import onnxruntime
import pytest
from lanewise import ort_plugin
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from single_node import Node

LANEWISE = "lanewise"


@pytest.fixture(scope="module", autouse=True)
def registered():
    onnxruntime.register_execution_provider_library("lanewise", ort_plugin.library_path())
    yield
    onnxruntime.unregister_execution_provider_library("lanewise")


def load(model, options=None, **settings):
    options = options or onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    options.add_provider_for_devices(ort_plugin.devices(), settings)
    return onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)


@pytest.fixture
def run(tmp_path):
    """Gives the results, and how often each operator ran. A fragment counts as LANEWISE."""

    def run_with_profile(model, feed, **settings):
        options = onnxruntime.SessionOptions()
        options.enable_profiling = True
        options.profile_file_prefix = str(tmp_path / "trace")
        session = load(model, options, **settings)
        results = session.run(None, feed)
        events = json.loads(Path(session.end_profiling()).read_text())
        kernels = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
        return results, Counter(
            LANEWISE if kernel["provider"] == ort_plugin.PROVIDER_NAME else kernel["op_name"]
            for kernel in kernels
        )

    return run_with_profile


def plain(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def parse(graph, **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]> model {graph}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def foreign(result, operand):
    """A node that lanewise lacks."""
    return f"{result} = ai.onnx.ml.Scaler<offset = [0.5], scale = [0.25]>({operand})"


@pytest.mark.parametrize(
    "settings", [{}, {"precision": "fast"}, {"isa": lanewise.available_isas()[0]}], ids=str
)
def test_a_whole_model_gives_lanewises_own_bits(run, normal, settings):
    model = parse(
        """(float[n, 16, 20, 20] x) => (float[n, 50] y, float[n, 12800] flat, int64[2] shape) {
            c = Conv<pads = [1, 1, 1, 1]>(x, filter)
            r = Tanh(c)
            flat = Flatten(r)
            y = MatMul(flat, w)
            shape = Shape(y)
        }""",
        filter=normal(32, 16, 3, 3) / 10,
        w=normal(12800, 50),
    )
    feed = {"x": normal(40, 16, 20, 20)}
    results, counts = run(model, feed, **settings)
    assert counts == {LANEWISE: 1}
    expected = lanewise.InferenceSession(model, **settings).run(None, feed)
    for result, wanted in zip(results, expected, strict=True):
        assert_array_equal(result, wanted, strict=True)
    if "precision" in settings:
        assert not np.array_equal(results[0], run(model, feed)[0][0])


def test_concurrent_runs_and_empty_batches(affine):
    model, weight = affine(300)
    session = load(model)

    def check(rows):
        assert_array_equal(session.run(None, {"x": weight[:rows]})[0], weight[:rows] @ weight)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(0, 300, 5)))


@pytest.mark.parametrize("width, fragments", [(8, 0), (512, 10)])
def test_only_fragments_that_pay_are_taken(run, normal, width, fragments):
    layers = [f"p{i} = MatMul(x{i}, w) " + foreign(f"x{i + 1}", f"p{i}") for i in range(10)]
    model = parse(
        f"(float[4, {width}] x0) => (float[4, {width}] x10) {{ {' '.join(layers)} }}",
        w=normal(width, width) / np.float32(width**0.5),
    )
    feed = {"x0": normal(4, width)}
    results, counts = run(model, feed)
    assert (counts[LANEWISE], counts["Scaler"]) == (fragments, 10)
    assert_allclose(results, plain(model, feed), atol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_any_mixture_of_nodes_is_partitioned_as_onnx_runtime_demands(run, normal, seed):
    random = np.random.default_rng(seed)
    nodes = []
    for i in range(2, 25):
        a, b = (f"x{random.integers(max(0, i - 6), i)}" for _ in range(2))
        kinds = [f"x{i} = Max({a}, {b})", f"x{i} = Sub({a}, {b})", foreign(f"x{i}", a)]
        nodes.append(kinds[random.integers(3)])
    values = ", ".join(f"float[256, 256] x{i}" for i in range(2, 25))
    model = parse(f"(float[256, 256] x0, float[256, 256] x1) => ({values}) {{ {' '.join(nodes)} }}")
    feed = {"x0": normal(256, 256), "x1": normal(256, 256)}
    results, counts = run(model, feed)
    assert set(counts) - {"Identity"} == {LANEWISE, "Scaler"}
    assert_array_equal(results, plain(model, feed))


def test_the_check_leaves_out_a_type_that_lanewise_lacks(run, normal):
    model = parse(
        """(float[300, 300] x) => (string[300, 300] text) {
            y = Round(x)
            text = Cast<to = 8>(y)
        }"""
    )
    feed = {"x": normal(300, 300)}
    results, counts = run(model, feed)
    assert counts == {LANEWISE: 1, "Cast": 1}
    assert_array_equal(results, plain(model, feed))


def test_dropout_that_may_train_is_left_out(run):
    model = parse("(float[99] x, float p, bool on) => (float[99] y) { y = Dropout(x, p, on) }")
    feed = {"x": np.ones(99, np.float32), "p": np.array(0.5, np.float32), "on": np.array(True)}
    assert set(run(model, feed)[0][0]) == {0, 2}


def test_the_body_of_a_loop_may_read_outer_values(run, normal):
    model = parse(
        """(float[4, 512] x, float[512] bias, int64 n) => (float[4, 512] y) {
            y = Loop(n, "", x) <body = step (int64 i, bool go, float[4, 512] h)
                                            => (bool again, float[4, 512] next) {
                again = Identity(go)
                p = MatMul(h, w)
                q = Add(p, bias)
                next = Tanh(q)
            }>
        }""",
        w=normal(512, 512) / 30,
    )
    feed = {"x": normal(4, 512), "bias": normal(512), "n": np.array(3)}
    results, counts = run(model, feed)
    assert counts == {"Loop": 1, LANEWISE: 3}
    assert_allclose(results, plain(model, feed), atol=1e-5)


def test_quantised_weights_stay_with_their_product(run, normal):
    model = parse(
        f"""(float[4, 512] x) => (float[4, 512] y) {{
            u = DequantizeLinear(first, scale)
            v = DequantizeLinear(second, scale)
            p = MatMul(x, u)
            {foreign("q", "p")}
            y = MatMul(q, v)
        }}""",
        first=np.int8(20 * normal(512, 512)),
        second=np.int8(20 * normal(512, 512)),
        scale=np.array(0.002, np.float32),
    )
    feed = {"x": normal(4, 512)}
    results, counts = run(model, feed)
    assert counts[LANEWISE] == 1 and counts.total() >= 3
    # ONNX Runtime quantises the other operand of each product that it runs.
    assert_allclose(results, plain(model, feed), atol=0.02 * np.abs(results).max())


def test_an_initializer_that_is_an_input_can_be_overridden(run, affine):
    model, weight = affine()
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [2, 2]))
    for feed in ({"x": weight}, {"x": weight, "w": weight + 1}):
        results, counts = run(model, feed)
        assert counts == {LANEWISE: 1}
        assert_array_equal(results, plain(model, feed))


def test_errors_are_passed_on(affine):
    model = parse("(float[n] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    session = load(model)
    with pytest.raises(InvalidArgument, match=r"lanewise: .*Gather.* 7 "):
        session.run(None, {"x": np.float32([1, 2]), "i": np.int64([7])})
    assert session.run(None, {"x": np.float32([1, 2]), "i": np.int64([1])})[0] == [2]
    for settings in ({"precision": "sloppy"}, {"isa": "mmx"}, {"threads": "-1"}, {"colour": "x"}):
        ((name, value),) = settings.items()
        with pytest.raises(Exception, match=f"lanewise: .*({name}|{value})"):
            load(model, **settings)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("hidden, fragments", [((8,), 0), ((512, 256), 1)])
def test_a_scikit_learn_pipeline(run, hidden, fragments):
    from skl2onnx import to_onnx
    from sklearn.datasets import load_digits
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x, labels = load_digits(return_X_y=True)
    x = x[:200].astype(np.float32)
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(hidden, max_iter=5, random_state=1))
    model = to_onnx(pipeline.fit(x, labels[:200]), x[:1])
    (predicted, maps), counts = run(model, {"X": x})
    assert (counts["Scaler"], counts["ZipMap"], counts[LANEWISE]) == (1, 1, fragments)
    assert_array_equal(predicted, pipeline.predict(x))
    assert_allclose([list(row.values()) for row in maps], pipeline.predict_proba(x), atol=1e-5)


def test_a_stale_shape_of_an_inner_value_binds_no_run(run, normal):
    model = parse(
        f"""(float[n, 512] x) => (float[n, 512] y) <float[1, 512] a> {{
            {foreign("a", "x")}
            b = MatMul(a, w)
            y = MatMul(b, w)
        }}""",
        w=normal(512, 512) / 20,
    )
    feed = {"x": normal(2, 512)}
    results, counts = run(model, feed)
    assert counts[LANEWISE] == 1
    assert_allclose(results[0], plain(model, feed)[0], atol=1e-4)


def test_blocks_of_several_sizes_stay_with_onnxruntime(run, normal):
    groups = np.int32([0] * 20 + [1] * 12)
    operands = [normal(1, 32), np.full((4, 2, 8), 77, np.uint8), normal(8), None, groups]
    node = Node("MatMulNBits", operands, constants=(1, 2, 4), K=32, N=4, block_size=16)
    assert run(onnx.load_from_string(node.model), node.feed)[1] == {"MatMulNBits": 1}


def test_compiled_models_are_refused_by_name(affine):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("ep.context_enable", "1")
    with pytest.raises(Exception, match="compiled models"):
        load(affine()[0], options)
