"""Weighted minimax fits whose coefficients are representable in a given precision."""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath
import numpy as np
from mpmath import mpf
from numpy.typing import NDArray

mpmath.mp.prec = 200

RealFunction = Callable[[mpf], mpf]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Fit:
    """Minimise the largest `weight(x) * |p(x) - target(x)|` on [low, high]."""

    target: RealFunction
    weight: RealFunction
    low: float
    high: float
    terms: int
    bits: int


def _lawson(matrix: Floats, values: Floats) -> Floats:
    """Approach the minimax solution by least squares that lean towards the worst points."""
    orthonormal, triangle = np.linalg.qr(matrix)
    emphasis = np.ones(len(values))
    solution = np.zeros(matrix.shape[1])
    for _ in range(200):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(orthonormal * root[:, None], values * root, rcond=None)[0]
        emphasis *= np.abs(orthonormal @ solution - values)
        emphasis = emphasis / emphasis.max() + 1e-12
    return np.asarray(np.linalg.solve(triangle, solution), dtype=np.float64)


def solve(fit: Fit) -> tuple[list[float], float]:
    """Return the coefficients, constant term first, and the weighted error that remains."""
    count = 600
    middle, radius = (mpf(fit.low) + fit.high) / 2, (mpf(fit.high) - fit.low) / 2
    points = [middle + radius * mpmath.cospi((i + mpf(0.5)) / count) for i in range(count)]
    samples = [(x, fit.target(x), abs(fit.weight(x))) for x in points]
    matrix = np.array([[float(w * x**k) for k in range(fit.terms)] for x, _, w in samples])
    coefficients = [mpf(0)] * fit.terms

    def residual() -> Floats:
        highest_first = coefficients[::-1]
        return np.array([float(w * (y - mpmath.polyval(highest_first, x))) for x, y, w in samples])

    # Each solve is in float64, but corrects a residual that is exact, so precision accumulates.
    # Rounding one coefficient at a time lets the later ones make up for it.
    for fixed in [0, 0, *range(fit.terms)]:
        for k, step in enumerate(_lawson(matrix[:, fixed:], residual()), fixed):
            coefficients[k] += step
        with mpmath.workprec(fit.bits):
            coefficients[fixed] = +coefficients[fixed]
    return [float(c) for c in coefficients], float(np.abs(residual()).max())
