"""Write kernels/math/coefficients.h. Run it as `tools/dev coefficients`."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from minimax import Fit, RealFunction, solve
from mpmath import exp, expm1, log, log1p, mpf, ncdf, sqrt, tanh

OUTPUT = Path(__file__).resolve().parents[2] / "kernels/math/coefficients.h"


@dataclass(frozen=True)
class Polynomial:
    """P in `formula`. Its weight turns an error in P into the error of the whole function."""

    name: str
    formula: str
    target: RealFunction
    weight: RealFunction
    interval: tuple[float, float]
    float32_terms: int = 0
    float64_terms: int = 0


def gelu_tail_weight(a: mpf, relative: float, epsilon: float) -> mpf:
    """Positive inputs need the tail to `epsilon` absolutely, negative ones to `relative`."""
    return max(ncdf(-a), mpf(epsilon) / relative)


def from_ratio(u: mpf, centre: int) -> mpf:
    """Invert u = (a - centre) / (a + centre)."""
    return centre * (1 + u) / (1 - u)


def atanh_tail(z: mpf, skipped: int) -> mpf:
    """The series 2/1 + 2z/3 + 2z^2/5 + ..., less `skipped` terms and divided by z^skipped."""
    return sum(2 * z**k / (2 * (k + skipped) + 1) for k in range(40))


# A little over ln(2) / 2, since the quotient that picks the power of two is itself rounded.
HALF_LN2 = 0.3467
# The largest s^2, for s = (m - 1) / (m + 1) and m within a factor of sqrt(2) of 1.
LOG_RATIO_SQUARED = 0.02944

POLYNOMIALS = [
    Polynomial(
        "kExpm1",
        "e^r - 1 = r + r^2 P(r)",
        lambda r: (expm1(r) - r) / r**2,
        lambda r: r**2 / expm1(r),
        (-HALF_LN2, HALF_LN2),
        float32_terms=5,
        float64_terms=11,
    ),
    Polynomial(
        "kExp2",
        "2^r = 1 + r P(r)",
        lambda r: (2**r - 1) / r,
        lambda r: r / 2**r,
        (-0.5, 0.5),
        float32_terms=5,
        float64_terms=6,
    ),
    Polynomial(
        "kLog1p",
        "log(1 + f) = f + f^2 P(f)",
        lambda f: (log1p(f) - f) / f**2,
        lambda f: f**2 / log1p(f),
        (-0.2929, 0.4143),
        float32_terms=8,
    ),
    Polynomial(
        "kLogRatio",
        "log((1 + s) / (1 - s)) = 2s + s^3 P(s^2)",
        lambda z: atanh_tail(z, 1),
        lambda z: z / 2,
        (0, LOG_RATIO_SQUARED),
        float64_terms=7,
    ),
    Polynomial(
        "kLogRatioExtended",
        "log((1 + s) / (1 - s)) = 2s + 2s^3 / 3 + s^5 P(s^2)",
        lambda z: atanh_tail(z, 2),
        lambda z: z**2 / 2,
        (0, LOG_RATIO_SQUARED),
        float64_terms=8,
    ),
    Polynomial(
        "kLog2Ratio",
        "log2((1 + s) / (1 - s)) = s P(s^2)",
        lambda z: atanh_tail(z, 0) / log(2),
        lambda z: log(2) / 2,
        (0, LOG_RATIO_SQUARED),
        float64_terms=5,
    ),
    Polynomial(
        "kTanh",
        "tanh(x) = x + x^3 P(x^2)",
        lambda z: (tanh(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / tanh(sqrt(z)),
        (0, 0.75**2),
        float32_terms=5,
    ),
    Polynomial(
        "kGeluCentre",
        "Phi(x) = 1/2 + x P(x^2)",
        lambda z: (ncdf(sqrt(z)) - 0.5) / sqrt(z),
        lambda z: sqrt(z) / ncdf(-sqrt(z)),
        (0, 1),
        float32_terms=5,
        float64_terms=10,
    ),
    Polynomial(
        "kGeluTailLog2",
        "Phi(-a) = 2^P(a - 1)",
        lambda u: log(ncdf(-u - 1), 2),
        # From 13.4 on the result is below the least normal number.
        lambda u: log(2) * gelu_tail_weight(u + 1, 2.5e-5 if u < 12.4 else 1e-2, 6e-8),
        (0, 13.5),
        float32_terms=10,
    ),
    Polynomial(
        "kGeluTailRatio",
        "Phi(-a) = e^(-a^2 / 2) P((a - 5) / (a + 5))",
        lambda u: ncdf(-(a := from_ratio(u, 5))) * exp(a**2 / 2),
        lambda u: gelu_tail_weight(a := from_ratio(u, 5), 3e-13, 1e-16) / ncdf(-a) / exp(a**2 / 2),
        (-4 / 6, 34 / 44),
        float64_terms=18,
    ),
]


def hexadecimal(value: float, suffix: str) -> str:
    return re.sub(r"\.?0*p", "p", value.hex()) + suffix


def declare(polynomial: Polynomial) -> str:
    lists, errors = [], []
    for terms, bits, suffix, label in (
        (polynomial.float32_terms, 24, "f", "float32"),
        (polynomial.float64_terms, 53, "", "float64"),
    ):
        values: list[float] = []
        if terms:
            fit = Fit(polynomial.target, polynomial.weight, *polynomial.interval, terms, bits)
            values, error = solve(fit)
            errors.append(f"2^{math.log2(error):.1f} in {label}")
        lists.append("{" + ", ".join(hexadecimal(value, suffix) for value in values) + "}")
    print(f"{polynomial.name}: {', '.join(errors)}")
    low, high = polynomial.interval
    return (
        f"// {polynomial.formula}, with P's argument in [{low:.4g}, {high:.4g}].\n"
        f"// Error of the fit: {', '.join(errors)}.\n"
        f"inline constexpr Coefficients<{polynomial.float32_terms}, {polynomial.float64_terms}> "
        f"{polynomial.name} = {{{', '.join(lists)}}};\n"
    )


HEADER = """\
// Written by tools/coefficients/generate.py. Change that, then run `tools/dev coefficients`.
#ifndef LANEWISE_KERNELS_MATH_COEFFICIENTS_H_
#define LANEWISE_KERNELS_MATH_COEFFICIENTS_H_

#include <array>
#include <cstddef>

namespace lanewise {{

// A polynomial for each lane type that uses it, constant term first.
template <size_t kFloat32Terms, size_t kFloat64Terms>
struct Coefficients {{
  std::array<float, kFloat32Terms> float32;
  std::array<double, kFloat64Terms> float64;
}};

{}
}}  // namespace lanewise

#endif  // LANEWISE_KERNELS_MATH_COEFFICIENTS_H_
"""

if __name__ == "__main__":
    OUTPUT.write_text(HEADER.format("\n".join(declare(p) for p in POLYNOMIALS)))
