"""Operators that ONNX Runtime lacks, that have no input, or that work on sequences."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto, helper

from ..cases import Case, floats, integers, node_case


def _products() -> Iterator[Case]:
    yield node_case("Dot", "200x300", [floats(200, 300), floats(200, 300)])
    experts = [floats(8, 256, 256), integers(8, 64, 2)]
    yield node_case("GroupedMatMul", "64 tokens by 2 of 8", [floats(64, 256)], experts)
    tokens = [floats(1, 128, 256, spread=0.1) for _ in range(3)]
    heads = {"q_num_heads": 4, "kv_num_heads": 4}
    yield node_case("LinearAttention", "128x4x64", tokens, (), 2, update_rule="linear", **heads)
    taps = [floats(512, 1, 4)]
    yield node_case("CausalConvWithState", "512x128", [floats(1, 512, 128)], taps, outputs=2)


def _conversions() -> Iterator[Case]:
    for op in ("GeGLU", "SwiGLU"):
        yield node_case(op, "128x512", [floats(128, 512), floats(128, 512)])
    codes = integers(16, 60_000, dtype="uint8")
    yield node_case("Pack", "60000 of 4 bits", [codes], bits=4)
    yield node_case("Unpack", "120000 of 4 bits", [codes], [120_000], bits=4)
    blocks = integers(60, 2000 * 18, dtype="uint8")
    yield node_case("DequantizePacked", "2000 blocks", [blocks], format="gguf:q4_0", shape=[64000])


def _without_inputs() -> Iterator[Case]:
    for op in ("Zeros", "Ones"):
        yield node_case(op, "300x400", [], dims=[300, 400], dtype=TensorProto.FLOAT)
    for op in ("RandomNormal", "RandomUniform"):
        yield node_case(op, "300x400", [], shape=[300, 400])


def _sequences() -> Iterator[Case]:
    node = helper.make_node
    feed = {"a": floats(100, 300), "b": floats(100, 300)}
    pair = node("SequenceConstruct", ["a", "b"], ["pair"])
    join = node("ConcatFromSequence", ["pair"], ["y"], axis=1)
    yield Case("ConcatFromSequence of two", [pair, join], feed, {})
    first = {"first": np.array(0)}
    at = node("SequenceAt", ["pair", "first"], ["y"])
    yield Case("SequenceConstruct of two", [pair, at], feed, first)
    yield Case("SequenceAt of two", [pair, at], feed, first)
    erase = node("SequenceErase", ["pair", "first"], ["rest"])
    last = node("SequenceAt", ["rest", "first"], ["y"])
    yield Case("SequenceErase of two", [pair, erase, last], feed, first)
    wrap = [node("Optional", ["a"], ["maybe"]), node("OptionalGetElement", ["maybe"], ["y"])]
    yield Case("Optional and back", wrap, {"a": feed["a"]}, {})


def cases() -> Iterator[Case]:
    for group in (_products, _conversions, _without_inputs, _sequences):
        yield from group()
