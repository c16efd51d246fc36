"""Resize against ONNX Runtime, over sizes, scales and modes."""

import lanewise
import numpy as np
import onnx.parser
import onnxruntime
import pytest

SCALES = [1 / 3, 0.2, 0.8, 1.1, 0.1, 0.3, 0.5, 0.6, 0.7, 1.3, 1.5, 1.7, 2 / 3, 1 / 7, 2, 2.2, 3.3]
LENGTHS = [*range(1, 48), 224, 300, 1001]


def sessions(by_size, **attributes):
    settings = ", ".join(f'{name} = "{value}"' for name, value in attributes.items())
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 19]>'
        f"g (float[] x, {'int64' if by_size else 'float'}[4] s) => (float[] y) "
        f"{{ y = Resize <{settings}> (x, , {', ' if by_size else ''}s) }}"
    ).SerializeToString()
    return lanewise.InferenceSession(model), onnxruntime.InferenceSession(model)


def sweep(by_size, **attributes):
    """Yield (input length, our row, ONNX Runtime's row) for a row that counts from 0."""
    ours, theirs = sessions(by_size, **attributes)
    for length in LENGTHS:
        x = np.arange(length, dtype=np.float32).reshape(1, 1, 1, -1)
        for value in range(1, 64) if by_size else (s for s in SCALES if s * length > 1):
            feed = {"x": x, "s": np.array([1, 1, 1, value], np.int64 if by_size else np.float32)}
            yield length, ours.run(None, feed)[0].ravel(), theirs.run(None, feed)[0].ravel()


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize(
    "coordinates", ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"]
)
def test_nearest_by_scales_picks_the_same_pixels(coordinates, rounding):
    for length, ours, theirs in sweep(
        False, coordinate_transformation_mode=coordinates, nearest_mode=rounding
    ):
        np.testing.assert_array_equal(ours, theirs, f"from {length}")


@pytest.mark.parametrize(
    ("coordinates", "rounding", "offset"),
    [("asymmetric", "floor", 0), ("half_pixel", "round_prefer_ceil", 0.5)],
    ids=["nearest", "nearest-exact"],
)
def test_nearest_by_sizes_is_exact_unless_the_peers_agree_on_another(coordinates, rounding, offset):
    for length, ours, theirs in sweep(
        True, coordinate_transformation_mode=coordinates, nearest_mode=rounding
    ):
        places = np.arange(len(ours)) + offset
        exact = places * length // len(ours)
        pytorch = np.floor(places.astype(np.float32) * (np.float32(length) / np.float32(len(ours))))
        np.testing.assert_array_equal(ours, np.where(pytorch == theirs, theirs, exact))


@pytest.mark.parametrize("by_size", [False, True])
@pytest.mark.parametrize("coordinates", ["align_corners", "half_pixel", "asymmetric"])
def test_linear_samples_the_same_places(coordinates, by_size):
    for length, ours, theirs in sweep(
        by_size, mode="linear", coordinate_transformation_mode=coordinates
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6 * length)


def test_a_crop_by_scales_reaches_the_end_of_its_region():
    y = lanewise.resize(
        np.arange(9, dtype=np.float32),
        np.float32([0.25, 1]),
        np.float32([0.5]),
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
    )
    np.testing.assert_array_equal(y, [2, 4, 6, 8])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.float64])
@pytest.mark.parametrize("width", [64, 66, 79, 130])
@pytest.mark.parametrize(("rounding", "first"), [("floor", 0), ("ceil", 1)])
def test_nearest_halving_takes_every_other_pixel(dtype, width, rounding, first):
    image = (np.arange(3 * 6 * width) % 251).astype(dtype).reshape(1, 3, 6, width)
    scales = np.float32([1, 1, 0.5, 0.5])
    halved = lanewise.resize(image, None, scales, nearest_mode=rounding)
    np.testing.assert_array_equal(halved, image[..., first::2, first::2][..., : width // 2])
