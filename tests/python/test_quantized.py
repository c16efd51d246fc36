"""The quantised operators against ONNX's reference, and against ONNX Runtime for its own."""

import logging

import lanewise
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnxruntime import quantization
from single_node import Node

MICROSOFT = "com.microsoft"
RANDOM = np.random.default_rng()


@pytest.fixture(autouse=True)
def seed():
    """A test's data does not depend on the tests before it."""
    RANDOM.bit_generator.state = np.random.PCG64(1).state


def model_of(nodes, fed, constants, opset):
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in fed.items()
        ],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def one_node(op, inputs, domain="", opset=29, **attributes):
    """The first input is fed, the others are constants, and None is omitted."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    values = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    fed = {"x0": values.pop("x0")}
    node = helper.make_node(op, names, ["y"], domain=domain, **attributes)
    return model_of([node], fed, values, opset), fed


def ours(model, feed, **options):
    return lanewise.InferenceSession(model, **options).run(None, feed)[0]


def plain_onnxruntime(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)[0]


def check_with_reference(op, inputs, **attributes):
    model, feed = one_node(op, inputs, **attributes)
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model).run(None, feed)[0]
    actual = ours(model, feed)
    assert actual.dtype == expected.dtype
    assert_array_equal(actual.astype(np.float64), expected.astype(np.float64), strict=True)
    return actual


def codes(dtype, *shape, spread=128):
    middle = 128 if dtype == np.uint8 else 0
    return (RANDOM.integers(-spread, spread, shape) + middle).astype(dtype)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_every_gguf_format(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    check_with_reference(
        "DequantizePacked",
        [codes(np.uint8, 24 * size)],
        format=name,
        shape=[12, 2 * elements],
        output_dtype=TensorProto.FLOAT,
    )


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(
    "spelling",
    [{"bits": bits} for bits in range(1, 9)]
    + [{"radix": radix, "group_size": size} for radix, size in ((3, 5), (3, 39), (200, 8), (5, 1))],
)
def test_pack_and_unpack(word, spelling):
    radix = spelling.get("radix") or 2 ** spelling["bits"]
    for shape, axis in (((3, 301), -1), ((2, 13, 5), 1), ((0, 4), 0)):
        x = RANDOM.integers(0, radix, shape).astype(np.uint8)
        packed = check_with_reference("Pack", [x], axis=axis, output_type=word, **spelling)
        count = np.int64(shape[axis])
        assert_array_equal(ours(*one_node("Unpack", [packed, count], axis=axis, **spelling)), x)


@pytest.mark.parametrize("name", ["INT4", "UINT2", "FLOAT4E2M1", "FLOAT8E4M3FN"])
def test_narrow_types_move(name):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    x = RANDOM.integers(0, 4, (3, 5, 7)).astype(dtype)
    check_with_reference("Transpose", [x], perm=[2, 0, 1])
    check_with_reference("Pad", [x, np.int64([0, 1, 2, 1, 0, 1]), x[0, 0, 0]])
    check_with_reference("Pad", [x, np.int64([0, 1, 2, 1, 0, 1])], mode="edge")
    value = numpy_helper.from_array(np.ones(1, dtype))
    check_with_reference("ConstantOfShape", [np.int64([3, 7])], value=value)


def microsoft_cases(dtype):
    scale, zero = np.float32(0.05), codes(dtype, spread=20)
    coarse, fine, lowest = np.float32(0.09), np.float32(1 / 256), dtype(np.iinfo(dtype).min)
    image, matrix = codes(dtype, 2, 5, 7, 6), codes(dtype, 9, 33)
    # ONNX Runtime's sums saturate on AVX2 unless weights have 7 bits.
    weights = codes(np.int8, 33, 20, spread=64)
    by_column = RANDOM.uniform(0.001, 0.002, 20).astype(np.float32)
    no_zeros, bias = np.zeros(20, np.int8), RANDOM.normal(size=20).astype(np.float32)
    requantized = [image, scale, zero, coarse, zero]
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    gemm = [matrix, scale, zero, weights, by_column, no_zeros]
    yield "QLinearAdd", [image, scale, zero, image[0, :, :1], coarse, lowest, coarse, zero], {}
    yield "QLinearMul", [image, scale, zero, image[1], scale, zero, np.float32(0.3), zero], {}
    yield "QLinearLeakyRelu", requantized, {"alpha": 0.2}
    yield "QLinearSigmoid", [image, scale, zero, fine, lowest], {}
    yield "QLinearSoftmax", [image, scale, zero, fine, lowest], {"opset": 13, "axis": 1}
    yield "QLinearSoftmax", [image, scale, zero, fine, lowest], {"opset": 11, "axis": 2}
    for last in (0, 1):
        yield "QLinearGlobalAveragePool", requantized, {"channels_last": last}
        for counts in (0, 1):
            more = {"channels_last": last, "count_include_pad": counts}
            yield "QLinearAveragePool", requantized, window | more
    yield "QLinearConcat", [coarse, zero, image, scale, zero, image, coarse, zero], {"axis": 1}
    yield "QGemm", gemm, {"alpha": 0.5}
    for shape in ((20,), (9, 1), (9, 20)):
        yield "QGemm", [*gemm, RANDOM.integers(-9999, 9999, shape, np.int32), coarse, zero], {}
    turned = [matrix.T.copy(), scale, zero, weights.T.copy(), by_column, no_zeros]
    yield "QGemm", turned, {"transA": 1, "transB": 1}
    yield "MatMulIntegerToFloat", [matrix, weights, scale, by_column, zero, no_zeros, bias], {}
    floats = RANDOM.normal(size=(2, 9, 33)).astype(np.float32)
    yield "DynamicQuantizeMatMul", [floats, weights, by_column, None, bias], {}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_microsoft_operators_agree_with_onnxruntime(dtype):
    for op, inputs, attributes in microsoft_cases(dtype):
        model, feed = one_node(op, inputs, MICROSOFT, 17)
        made = (helper.make_attribute(*attribute) for attribute in attributes.items())
        model.graph.node[0].attribute.extend(made)
        expected = plain_onnxruntime(model, feed)
        for optimize in (True, False):
            actual = ours(model, feed, optimize=optimize)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), op
            step = 1e-4 if actual.dtype == np.float32 else 1
            assert_allclose(actual.astype(float), expected.astype(float), atol=step, err_msg=op)
            assert step < 1 or np.mean(actual != expected) < 0.05, op


def small_network():
    def weights(*shape):
        return (RANDOM.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    node, padded = helper.make_node, {"pads": [1, 1, 1, 1]}
    nodes = [
        node("Conv", ["x", "w1", "b1"], ["a0"], strides=[2, 2], **padded),
        node("Relu", ["a0"], ["a"]),
        node("Conv", ["a", "w2"], ["b"], group=24, **padded),
        node("Sigmoid", ["b"], ["gate"]),
        node("Mul", ["b", "gate"], ["swish"]),
        node("Add", ["swish", "a"], ["c"]),
        node("MaxPool", ["c"], ["d"], kernel_shape=[2, 2]),
        node("AveragePool", ["a"], ["e"], kernel_shape=[2, 2]),
        node("Concat", ["d", "e"], ["f"], axis=1),
        node("GlobalAveragePool", ["f"], ["g"]),
        node("Flatten", ["g"], ["h"]),
        node("Gemm", ["h", "w3", "b3"], ["y"], transB=1),
    ]
    constants = {"w1": weights(24, 3, 3, 3), "b1": weights(24), "w2": weights(24, 1, 3, 3)}
    constants |= {"w3": weights(10, 48), "b3": weights(10)}
    feed = {"x": RANDOM.normal(size=(16, 3, 12, 12)).astype(np.float32)}
    model = model_of(nodes, feed, constants, 17)
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    return model, feed


@pytest.mark.parametrize(
    ("form", "activations"),
    [("QDQ", "QUInt8"), ("QDQ", "QInt8"), ("QOperator", "QUInt8"), ("dynamic", "QUInt8")],
)
def test_a_network_as_onnxruntime_quantises_it(form, activations, tmp_path, caplog):
    class Examples(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    caplog.set_level(logging.ERROR)
    original, feed = small_network()
    feeds, source, path = iter([feed]), tmp_path / "float.onnx", tmp_path / "quantized.onnx"
    onnx.save(original, source)
    kind = quantization.QuantType[activations]
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=kind)
    else:
        layout = quantization.QuantFormat[form]
        options = {"per_channel": True, "reduce_range": True, "activation_type": kind}
        quantization.quantize_static(source, path, Examples(), layout, **options)

    exact, model = plain_onnxruntime(original, feed), onnx.load(path)
    allowed = 1.15 * np.linalg.norm(plain_onnxruntime(model, feed) - exact)
    for optimize in (True, False):
        assert np.linalg.norm(ours(model, feed, optimize=optimize) - exact) <= allowed


def test_a_quotient_in_float64_is_rounded_once():
    x = np.float32([0.35, 0.45, 0.75, 0.85])
    node = Node("QuantizeLinear", [x, np.float32(0.1)], opset=23, precision=TensorProto.DOUBLE)
    assert node.run()[0].tolist() == [3, 4, 7, 9]


def test_a_list_of_scales_for_a_is_not_taken_for_its_rows():
    a, scales = np.ones((2, 2), np.uint8), np.float32([1, 10])
    Node("MatMulIntegerToFloat", [a, a, scales, np.float32(1)]).refuses("a_scale")
    (y,) = Node("MatMulIntegerToFloat", [a, a, scales[:, None], np.float32(1)]).run()
    assert y.tolist() == [[2, 2], [20, 20]]
