"""Published models. In exact precision, each must agree with ONNX Runtime before it is timed."""

import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from . import published_zoo
from .race import OURS, Array, Race, Settings, session_contenders

Measure = Callable[[Sequence[Array], Sequence[Array]], float]


def _largest_difference(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """The largest difference of any element, as a share of its output's largest element."""
    pairs = [
        (a.astype(np.float64), b.astype(np.float64)) for a, b in zip(ours, theirs, strict=True)
    ]
    if any(a.shape != b.shape for a, b in pairs):
        return np.inf
    return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs]))


def _relative_norm(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    return float(np.linalg.norm(ours[0] - theirs[0]) / np.linalg.norm(theirs[0]))


def _band_levels(wave: Array) -> Array:
    """Decibels in 32 bands for each frame."""
    frames = np.lib.stride_tricks.sliding_window_view(wave.ravel(), 1024)[::256]
    power = np.abs(np.fft.rfft(frames * np.hanning(1024))[:, :512]) ** 2
    return np.asarray(10 * np.log10(power.reshape(-1, 32, 16).mean(2) + 1e-6))


def _decibels_between_spectrograms(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    if ours[0].shape != theirs[0].shape:
        return np.inf
    return float(np.abs(_band_levels(ours[0]) - _band_levels(theirs[0])).mean())


def _decibels_between_mean_spectra(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """For speech whose sounds may be rounded to other durations."""
    if abs(ours[0].size / theirs[0].size - 1) > 0.05:
        return np.inf
    return float(np.abs(_band_levels(ours[0]).mean(0) - _band_levels(theirs[0]).mean(0)).mean())


def _unmatched_detections(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    """The share of our detections that match none of theirs to 0.01 in box, label and score.

    Order is ignored, since detections with nearly equal scores may change places.
    """
    a, b = (np.column_stack(outputs) for outputs in (ours, theirs))
    if a.shape != b.shape:
        return np.inf
    return 1 - float(np.mean(np.abs(a[:, None] - b[None]).max(2).min(1) <= 0.01))


# How a difference is measured, and its limit.
_USUAL: tuple[Measure, float] = (_largest_difference, 1e-3)
# Quantised models and Kokoro's phases magnify rounding errors. ONNX Runtime's own levels of
# optimisation differ by up to 0.12 on MiniLM, and by 1.5 decibels on Kokoro.
_AGREEMENT: dict[str, tuple[Measure, float]] = {
    "MiniLM-L6 int8": (_relative_norm, 0.15),
    "Kokoro": (_decibels_between_spectrograms, 2.5),
    "Kokoro int8": (_decibels_between_mean_spectra, 1.5),
    "SSDLite": (_unmatched_detections, 0.02),
    "Faster R-CNN": (_unmatched_detections, 0.02),
}


def suite(settings: Settings) -> Iterator[Race]:
    for name, file in published_zoo.FILES.items():
        if not settings.wants(name):
            continue
        contenders = session_contenders(str(file.find()), file.feed(), settings)
        measure, limit = _AGREEMENT.get(name, _USUAL)
        difference = measure(contenders[OURS](), contenders["onnxruntime"]())
        verdict = f"{name}: {measure.__name__[1:].replace('_', ' ')} {difference:.2g} of {limit}"
        if settings.precision == "exact" and not difference <= limit:
            raise AssertionError(verdict)
        print(verdict, file=sys.stderr)
        yield Race(name, contenders, None)
