"""DFT, STFT and the filters, against NumPy. tests/kernels has every short length of DFT."""

import numpy as np
import pytest
from single_node import Node, in_onnxruntime


def as_parts(spectrum):
    return np.stack([spectrum.real, spectrum.imag], -1)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("axis", [0, 1, -2])
def test_any_axis(normal, dtype, axis):
    x = normal(6, 7, 10, 2, dtype=dtype)
    expected = np.fft.ifft(x.astype(float) @ [1, 1j], 9, axis % 4)
    Node("DFT", [x, np.array(9), np.array(axis)], opset=20, inverse=1).check(
        [as_parts(expected)], dtype, peer=False
    )


@pytest.mark.parametrize("length", [400, 1009, 10007, 44100, 65536])
def test_long_signals_there_and_back(normal, length):
    x = normal(5, length, 1)
    (spectrum,) = Node("DFT", [x], opset=17, onesided=1).run()
    expected = as_parts(np.fft.rfft(x[..., 0].astype(float)))
    assert np.linalg.norm(spectrum - expected) < 4e-7 * np.linalg.norm(expected)
    Node("DFT", [spectrum, np.array(length)], opset=17, onesided=1, inverse=1).check(
        [x], peer=False
    )


def test_the_length_may_change_between_runs(normal):
    node = Node("DFT", [normal(2, 12, 2), np.array(12)], opset=20)
    session, signal = node.session(), node.feed["x0"] @ [1, 1j]
    for length in (12, 7, 7, 30, 12):
        (result,) = session.run(None, node.feed | {"x1": np.array(length)})
        np.testing.assert_allclose(result, as_parts(np.fft.fft(signal, length)), atol=1e-5)


@pytest.mark.parametrize(("length", "step"), [(400, 160), (20, 5), (21, 50), (1000, 1)])
@pytest.mark.parametrize("parts", [1, 2])
def test_frames(normal, length, step, parts):
    x, window = normal(2, 1000, parts), normal(length)
    frames = np.lib.stride_tricks.sliding_window_view(x @ [1, 1j][:parts], length, 1)[:, ::step]
    expected = np.fft.fft(frames * window)[..., : length // 2 + 1 if parts == 1 else None]
    Node("STFT", [x, np.array(step), window], opset=17, onesided=2 - parts).check(
        [as_parts(expected)], peer=False
    )


def test_the_exported_phase_of_a_flat_signal_is_that_of_pytorch(normal):
    """PyTorch's export of atan2 mistakes exact zeros, so STFT avoids them; see kStftTilt."""
    x = np.float32(-0.07) + normal(1, 20000) * np.float32(1e-8)
    window = np.hanning(21)[:20].astype(np.float32)
    real, imaginary = Node("STFT", [x, np.array(5), window], opset=17).run()[0][0].T
    assert ((real != 0) | (imaginary != 0)).all()
    assert (real[0] < 0).all() and (imaginary[0] > 0).all() and (imaginary[0] < 1e-15).all()


@pytest.mark.parametrize(
    ("op", "window"),
    [("HannWindow", np.hanning), ("HammingWindow", np.hamming), ("BlackmanWindow", np.blackman)],
)
@pytest.mark.parametrize("size", [0, 1, 2, 7, 400])
def test_windows(op, window, size):
    Node(op, [np.array(size)], opset=29, periodic=0).check([window(size)], peer=False)
    Node(op, [np.array(size)], opset=29).check([window(size + 1)[:size]], peer=False)


@pytest.mark.parametrize(("bands", "length"), [(80, 400), (40, 512), (128, 64)])
def test_mel_weights(bands, length):
    edges = [np.array(hertz, np.float32) for hertz in (20, 7600)]
    node = Node("MelWeightMatrix", [*map(np.array, (bands, length, 16000)), *edges], opset=17)
    node.check(in_onnxruntime(node.model, node.feed))


def test_bad_operands(normal):
    Node("DFT", [normal(2, 5, 3)], opset=20).refuses("last axis of 1 or 2")
    Node("DFT", [normal(2, 5, 1), np.array(0)], opset=20).refuses("'dft_length' is 0")
    Node("DFT", [normal(2, 5, 1), None, np.array(-1)], opset=20).refuses("axis is the last")
    Node("STFT", [normal(1, 9, 1), np.array(0), normal(4)], opset=17).refuses("'frame_step' is 0")
    Node("STFT", [normal(1, 3, 1), np.array(1), normal(4)], opset=17).refuses("does not fit")
    Node("STFT", [normal(1, 9, 1), np.array(1), normal(4), np.array(5)], opset=17).refuses(
        "'window'"
    )
    Node("HannWindow", [np.array(-1)], opset=17).refuses("'size' is -1")
