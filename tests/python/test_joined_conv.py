"""A Conv that reads the inputs of a Concat itself keeps the bits and the errors of both nodes."""

import lanewise
import numpy as np
import onnx
import pytest
from onnx import helper
from single_node import assert_same_as_unfused, serialized


def joined_conv(normal, feed, widths, weights, axis=1, residual=None, **attributes):
    """Each input goes through a Conv of its own, so that the parts have their channels last."""
    point = [1] * (len(weights) - 2)
    constants = {"w": normal(*weights), "bias": normal(weights[0])}
    nodes = []
    for (name, x), width in zip(feed.items(), widths, strict=True):
        constants[f"{name}_w"] = normal(width, x.shape[1], *point)
        nodes.append(helper.make_node("Conv", [name, f"{name}_w"], [f"{name}_part"]))
    nodes += [
        helper.make_node("Concat", [node.output[0] for node in nodes], ["joined"], axis=axis),
        helper.make_node("Conv", ["joined", "w", "bias"], ["sums"], **attributes),
        helper.make_node("Identity", ["sums"], ["total"])
        if residual is None
        else helper.make_node("Add", ["sums", residual], ["total"]),
        helper.make_node("Relu", ["total"], ["rectified"]),
        helper.make_node("MaxPool", ["rectified"], ["y"], kernel_shape=point),
    ]
    return serialized(nodes, feed, ["y"], constants)


@pytest.mark.parametrize("seed", range(60))
def test_random_parts_and_windows(seed, normal):
    random = np.random.default_rng(seed)
    size = [*random.integers(5, 12, random.integers(0, 3)), random.integers(5, 130)]
    groups, batch = random.integers(1, 3, 2).tolist()
    widths = (groups * random.integers(1, 20, random.integers(2, 6))).tolist()
    taps = random.choice([1, 2, 5], len(size)).tolist()
    feed = {f"x{i}": normal(batch, 3, *size) for i in range(len(widths))}
    model = joined_conv(
        normal,
        feed,
        widths,
        (groups * random.integers(5, 40), sum(widths) // groups, *taps),
        axis=1 if seed % 2 else -1 - len(size),
        group=groups,
        strides=random.integers(1, 3, len(size)).tolist(),
        pads=random.integers(0, 3, 2 * len(size)).tolist(),
    )
    assert_same_as_unfused(model, feed, str(random.choice(lanewise.available_isas())))


def test_a_pointwise_conv_of_an_image_that_outgrows_the_cache(normal):
    feed = {name: normal(2, 3, 150, 151) for name in "abc"}
    model = joined_conv(normal, feed, [16, 25, 7], (25, 48, 1, 1), residual="b_part")
    assert_same_as_unfused(model, feed, None)


@pytest.mark.parametrize("strides", [[1, 1], [1, 2]])
@pytest.mark.parametrize("groups", [1, 64])
def test_winograd_and_depthwise_filters(normal, strides, groups):
    feed = {name: normal(1, 3, 48, 48) for name in "ab"}
    shape = (640, 1, 3, 3) if groups > 1 else (64, 64, 3, 3)
    model = joined_conv(normal, feed, [32, 32], shape, group=groups, strides=strides)
    # Winograd's method needs the rewrites, so a second reader is what keeps the nodes apart here.
    apart = onnx.load_from_string(model)
    apart.graph.output.append(helper.make_empty_tensor_value_info("joined"))
    results = [
        lanewise.InferenceSession(each).run(["y"], feed)
        for each in (model, apart.SerializeToString())
    ]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("second", "inputs", "culprit"),
    [((1, 3, 20, 45), 16, "Concat.*cannot join"), ((1, 3, 30, 30), 17, r"\(Conv\).*channels")],
)
def test_errors_name_their_node(normal, second, inputs, culprit):
    feed = {"a": normal(1, 3, 30, 30), "b": normal(*second)}
    model = onnx.load_from_string(joined_conv(normal, feed, [8, 8], (16, inputs, 2, 2)))
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")
    session = lanewise.InferenceSession(model.SerializeToString())
    with pytest.raises(lanewise.Error, match=culprit):
        session.run(None, feed)
