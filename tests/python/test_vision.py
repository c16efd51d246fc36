"""The vision operators, against ONNX Runtime, or onnx.reference where that is quick."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from single_node import Node, in_onnxruntime


def check(op, inputs, oracle=None, constants=(), opset=21, **attributes):
    """Runs in each float type. Float inputs are rounded to float16, so all types hold them."""

    def as_type(dtype):
        floats = [
            x if x is None or x.dtype != np.float32 else x.astype(np.float16).astype(dtype)
            for x in inputs
        ]
        return Node(op, floats, constants=constants, opset=opset, **attributes)

    node = as_type(np.float32)
    expected = (oracle or in_onnxruntime)(node.model, node.feed)
    node.check(expected, peer=False)
    for dtype, tolerance in ((np.float64, 2e-5), (np.float16, 2e-3)):
        (result,) = as_type(dtype).run()
        assert result.dtype == dtype
        np.testing.assert_allclose(result, expected[0], tolerance, tolerance)


def in_reference(model, feed):
    return ReferenceEvaluator(onnx.load_from_string(model)).run(None, feed)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(normal, mode, padding, corners):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    for channels in (3, 21):
        # ONNX Runtime clamps a cubic sample's position too, so it is no oracle beyond the border.
        grid = normal(2, 11, 15, 2).clip(
            *[-1, 1] if (mode, padding) == ("cubic", "border") else [-9, 9]
        )
        check("GridSample", [normal(2, channels, 5, 8), grid], **attributes)
    if mode != "cubic":
        check("GridSample", [normal(1, 7, 3, 4, 5), normal(1, 2, 3, 9, 3)], **attributes)


def test_the_nearest_integer_is_exact():
    image = 2**62 + np.arange(12).reshape(1, 1, 3, 4)
    grid = np.float32([[[[-1, -1], [1, 1], [3, 0]]]])
    (result,) = Node("GridSample", [image, grid], opset=22, mode="nearest", align_corners=1).run()
    assert result.ravel().tolist() == [2**62, 2**62 + 11, 0]


@pytest.mark.parametrize("size", [[2, 3, 5, 9], [2, 1, 3, 4, 5]])
@pytest.mark.parametrize("corners", [0, 1])
def test_affine_grid(normal, size, corners):
    check(
        "AffineGrid",
        [normal(2, len(size) - 2, len(size) - 1), np.array(size)],
        align_corners=corners,
    )


def regions(normal, count):
    corners = 6 + 6 * normal(count, 2)
    return np.hstack([corners, corners + abs(5 * normal(count, 2))])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("transformation", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize(("count", "channels"), [(2, 70), (40, 3)])
def test_roi_align(normal, mode, ratio, transformation, count, channels):
    inputs = [normal(2, channels, 12, 30), regions(normal, count), np.arange(count) % 2]
    check(
        "RoiAlign",
        inputs,
        mode=mode,
        sampling_ratio=ratio,
        output_height=3,
        output_width=2,
        spatial_scale=0.75,
        coordinate_transformation_mode=transformation,
    )


def test_a_huge_region_takes_no_longer_than_its_image():
    """Visiting the samples outside the image would take years."""
    inputs = [
        np.ones((1, 1, 4, 4), np.float32),
        np.float32([[-1e9, -1e9, 1e9, 1e9]]),
        np.array([0]),
    ]
    np.testing.assert_allclose(Node("RoiAlign", inputs, opset=16).run()[0], 25 / 4e18, rtol=0.5)


@pytest.mark.parametrize("count", [2, 40])
def test_max_roi_pool(normal, count):
    boxes = np.hstack([np.arange(count, dtype=np.float32)[:, None] % 2, regions(normal, count)])
    check("MaxRoiPool", [normal(2, 19, 12, 30), boxes], pooled_shape=[3, 2], spatial_scale=0.75)


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3), (6, 1)])
@pytest.mark.parametrize("constants", [(), (1, 3)])
def test_deform_conv(normal, groups, offset_groups, constants):
    planes = 6 * offset_groups
    inputs = [
        normal(2, 18, 11, 20),
        normal(12, 18 // groups, 2, 3) / 4,
        2 * normal(2, 2 * planes, 11, 10),
        normal(12),
        normal(2, planes, 11, 10),
    ]
    check(
        "DeformConv",
        inputs,
        None,
        constants,
        group=groups,
        offset_group=offset_groups,
        strides=[1, 2],
        dilations=[2, 1],
        pads=[1, 0, 1, 2],
    )


@pytest.mark.parametrize(
    ("image", "block", "windows", "attributes"),
    [
        ([9, 20], [3, 3], 9 * 20, {"pads": [1] * 4}),
        ([9, 20], [2, 3], 4 * 6, {"strides": [2, 3], "dilations": [1, 2], "pads": [0, 1, 0, 0]}),
        ([3, 4, 5], [2, 2, 2], 2 * 2 * 1, {"strides": [1, 2, 7]}),
    ],
)
def test_col2im(normal, image, block, windows, attributes):
    inputs = [normal(2, 3 * np.prod(block), windows), np.array(image), np.array(block)]
    check("Col2Im", inputs, in_reference, **attributes)
    inputs[0] = (9 * inputs[0]).astype(np.int16)
    node = Node("Col2Im", inputs, opset=18, **attributes)
    np.testing.assert_array_equal(node.run(), in_reference(node.model, node.feed))


@pytest.mark.parametrize("p", [1, 2, 3])
def test_norm_pools(normal, p):
    image = normal(2, 5, 8, 9)
    check(
        "LpPool", [image], p=p, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 0], ceil_mode=1
    )
    check("GlobalLpPool", [image], p=p)


@pytest.mark.parametrize(("size", "beta"), [(5, 0.75), (4, 0.6), (1, 1.0), (30, 0.75)])
def test_local_response(normal, size, beta):
    check("LRN", [normal(2, 7, 3, 6)], in_reference, size=size, beta=beta, alpha=0.5, bias=2.0)


@pytest.mark.parametrize("scales", [[1.0, 1, 2, 2], [1.0, 1, 3, 4], [1.0, 1, 1.5, 2]])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample(normal, scales, mode):
    check("Upsample", [normal(2, 3, 6, 37)], opset=8, scales=list(map(float, scales)), mode=mode)


@pytest.mark.parametrize(
    ("count", "most", "overlap"), [(300, 1000, 0.3), (5000, 20, 0.5), (5000, 20, 0.0)]
)
@pytest.mark.parametrize("least", [None, np.float32([0.2])])
@pytest.mark.parametrize("centres", [0, 1])
def test_suppression(normal, count, most, overlap, least, centres):
    boxes = abs(normal(2, count, 4)) if centres else normal(2, count, 4)
    inputs = [boxes, normal(2, 3, count).round(2), np.array([most]), np.float32([overlap]), least]
    node = Node("NonMaxSuppression", inputs, opset=11, center_point_box=centres)
    for threads in (1, 3):
        np.testing.assert_array_equal(
            node.run(threads=threads), in_onnxruntime(node.model, node.feed)
        )


def test_bad_operands(normal):
    image, box = normal(1, 2, 4, 4), np.float32([[0, 0, 2, 2]])
    Node("RoiAlign", [image, box, np.array([1])], opset=16).refuses("outside the batch")
    Node("RoiAlign", [image, box * np.nan, np.array([0])], opset=16).refuses("out of range")
    Node("GridSample", [image, normal(1, 2, 2, 3)], opset=20).refuses("does not fit")
    Node("DeformConv", [image, normal(2, 2, 2, 2), normal(1, 8, 3, 2)], opset=19).refuses(
        "'offset'"
    )
    Node("Col2Im", [normal(1, 4, 5), np.array([3, 3]), np.array([2, 2])], opset=18).refuses(
        "does not hold"
    )
    Node("MaxUnpool", [image, np.full(image.shape, 50)], opset=11, kernel_shape=[2, 2]).refuses(
        "index 50"
    )
    Node("NonMaxSuppression", [box[None], normal(1, 1, 2)], opset=11).refuses("'scores'")


@pytest.mark.parametrize("rows", [1, 5, 1500])
def test_doubling_takes_each_pixel_four_times(normal, rows):
    for columns in range(1, 35):
        image = normal(1, 2, rows, columns)
        (result,) = Node("Upsample", [image], opset=8, scales=[1.0, 1.0, 2.0, 2.0]).run()
        np.testing.assert_array_equal(result, image.repeat(2, 2).repeat(2, 3))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_unpooling_zeroes_all_that_no_index_names(dtype):
    values = np.arange(1, 1501).astype(dtype).reshape(1, 1, -1)
    rising = np.arange(1500).reshape(values.shape) * 9
    session = Node(
        "MaxUnpool", [values, rising], opset=22, kernel_shape=[20], strides=[20]
    ).session()
    for places in (rising + 16000, rising, rising[..., ::-1] * 2):
        expected = np.zeros(30000, dtype)
        expected[places] = values
        (result,) = session.run(None, {"x0": values, "x1": places})
        np.testing.assert_array_equal(result.ravel(), expected)
        # The next run may be given the same memory.
        result[:] = 7
        del result


def test_attributes_and_sizes_out_of_bounds(normal):
    image = normal(1, 1, 4, 4)
    columns = [normal(1, 4, 9), np.array([4, 4]), np.array([2, 2])]
    Node("Col2Im", columns, opset=18, auto_pad="VALID").refuses("auto_pad")
    Node("Col2Im", columns, opset=18, kernel_shape=[2, 2]).refuses("kernel_shape")
    operands = [image, normal(1, 1, 1, 1), normal(1, 2, 4, 4)]
    Node("DeformConv", operands, opset=19, auto_pad="VALID").refuses("auto_pad")
    regions = [image, np.float32([[0, 0, 3, 3]]), np.array([0])]
    sizes = {"output_height": 16384, "sampling_ratio": 256}
    Node("RoiAlign", regions, opset=16, mode="max", **sizes).refuses("limit")
