"""Write kernels/math/coefficients.h. Run it as `tools/dev coefficients`."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from minimax import Fit, RealFunction, solve
from mpmath import (
    asin,
    atan,
    cos,
    erf,
    erfc,
    exp,
    expm1,
    floor,
    ldexp,
    log,
    log1p,
    mpf,
    ncdf,
    pi,
    sin,
    sqrt,
    tanh,
    workprec,
)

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
    float64_interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Piecewise:
    """A float32 P in `formula` for each of eight pieces of the range of a.

    `target` and `weight` are as for Polynomial. They take a, and P's variable is a less the piece's
    origin.
    """

    name: str
    formula: str
    target: RealFunction
    weight: RealFunction
    edges: tuple[float, ...]
    terms: int
    origins: tuple[float, ...] = (0,) * 8
    passes_through_zero: bool = False


# sqrt(2 / pi) / ln 2, as float32 has it.
GELU_SLOPE = float.fromhex("0x1.26aec2p+0")


def gelu_tail_weight(a: mpf, relative: float, epsilon: float) -> mpf:
    """Positive inputs need the tail to `epsilon` absolutely, negative ones to `relative`."""
    return max(ncdf(-a), mpf(epsilon) / relative)


def gelu_exponent_weight(a: mpf) -> mpf:
    """The weight at x = -a. Gelu needs all its bits down to -1, and is subnormal below -13.4."""
    return 1 if a <= 1 else gelu_tail_weight(a, 2.5e-5 if a < 13.4 else 1e-2, 2e-8) / 2


def odd_series(
    name: str, label: str, f: RealFunction, limit: float, terms: tuple[int, int]
) -> Polynomial:
    """For an odd function whose slope at 0 is 1."""
    return Polynomial(
        name,
        f"{label}(x) = x + x^3 P(x^2)",
        lambda z: (f(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / f(sqrt(z)),
        (0, limit**2),
        *terms,
    )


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
        "kExpm1OfEighth",
        "e^r - 1 = r + r^2 P(r)",
        lambda r: (expm1(r) - r) / r**2,
        lambda r: r**2,
        (-HALF_LN2 / 8, HALF_LN2 / 8),
        float32_terms=2,
        float64_terms=6,
    ),
    Polynomial(
        "kSigmoidDecayOfEighth",
        "2^64 e^-r = 2^64 + r P(r)",
        lambda r: 2**64 * expm1(-r) / r,
        lambda r: r * exp(r) / 2**64,
        (-HALF_LN2 / 8, HALF_LN2 / 8),
        float32_terms=3,
        float64_terms=7,
    ),
    Polynomial(
        "kSigmoidDecay",
        "2^64 e^-r = 2^64 + r P(r)",
        lambda r: 2**64 * expm1(-r) / r,
        lambda r: r * exp(r) / 2**64,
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
        "kLog1pOfFraction",
        "log(1 + f) = f + f^2 P(f)",
        lambda f: (log1p(f) - f) / f**2,
        lambda f: f**2 / log1p(f),
        (0, 1),
        float32_terms=9,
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
        "kLog2Tail",
        "log2(1 + s) = s / ln 2 + s^2 P(s)",
        lambda s: (log1p(s) - s) / s**2 / log(2),
        lambda s: s**2,
        (-0.0626, 0.0688),
        float32_terms=5,
    ),
    Polynomial(
        "kExp2Tail",
        "2^r = 1 + r ln 2 + r^2 P(r)",
        lambda r: (2**r - 1 - r * log(2)) / r**2,
        lambda r: r**2 / 2**r,
        (-0.52, 0.52),
        float32_terms=5,
    ),
    odd_series("kTanh", "tanh", tanh, 2 * HALF_LN2, (5, 0)),
    Polynomial(
        "kCoth",
        "x coth(x) = 1 + x^2 P(x^2)",
        lambda z: (sqrt(z) / tanh(sqrt(z)) - 1) / z,
        lambda z: sqrt(z) * tanh(sqrt(z)),
        (0, (2 * HALF_LN2) ** 2),
        float32_terms=4,
    ),
    odd_series("kSin", "sin", sin, 0.8, (3, 6)),
    Polynomial(
        "kCos",
        "cos(x) = 1 + x^2 P(x^2)",
        lambda z: (cos(sqrt(z)) - 1) / z,
        lambda z: z / cos(sqrt(z)),
        (0, 0.8**2),
        float32_terms=4,
        float64_terms=7,
    ),
    odd_series("kAsin", "asin", asin, 0.5, (5, 12)),
    odd_series("kAtan", "atan", atan, 0.5, (5, 12)),
    Polynomial(
        "kErfExponent",
        "1 - erf(a) = e^-(a + a P(a))",
        lambda a: -log(erfc(a)) / a - 1,
        lambda a: max(erfc(a), 1e-14) * a / erf(a),
        (1e-9, 4),
        float32_terms=9,
        float64_terms=23,
        float64_interval=(1e-9, 6),
    ),
    Polynomial(
        "kGeluCentre",
        "Phi(x) = 1/2 + x P(x^2)",
        lambda z: (ncdf(sqrt(z)) - 0.5) / sqrt(z),
        lambda z: sqrt(z) / ncdf(-sqrt(z)),
        (0, 1),
        float64_terms=10,
    ),
    Polynomial(
        "kGeluExponent",
        "Phi(-a) = 2^(a^2 P(a / (a + 4)) - 1.1511041 a - 1)",
        lambda u: ((log(ncdf(-(a := 4 * u / (1 - u))), 2) + 1) / a + GELU_SLOPE) / a,
        lambda u: (a := 4 * u / (1 - u)) ** 2 * log(2) * gelu_exponent_weight(a),
        (0.001, 14.5 / 18.5),
        float32_terms=8,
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

PIECEWISE_POLYNOMIALS = [
    Piecewise(
        "kErfPieces",
        "erf(a) = a + P(a) in piece 0, and P(a - n / 2) in any other piece n",
        lambda a: erf(a) - a if a < 0.25 else erf(a),
        # The result at the upper limit has to round to 1.
        lambda a: 1 / erf(a) if a < 3.95 else 8,
        (0, *(n / 2 + 0.25 for n in range(7)), 4),
        terms=7,
        origins=tuple(n / 2 for n in range(8)),
        passes_through_zero=True,
    ),
    Piecewise(
        "kGeluExponentPieces",
        "Phi(-a) = 2^(a P(a) - 1)",
        lambda a: (log(ncdf(-a), 2) + 1) / a,
        lambda a: a * log(2) * gelu_exponent_weight(a),
        (0, 0.5, 1, 2, 3, 5, 7, 11, 14.5),
        terms=5,
    ),
]


def hexadecimal(value: float, suffix: str) -> str:
    return re.sub(r"\.?0*p", "p", value.hex()) + suffix


def declare(polynomial: Polynomial) -> str:
    lists, errors = [], []
    for terms, bits, suffix, label, (low, high) in (
        (polynomial.float32_terms, 24, "f", "float32", polynomial.interval),
        (
            polynomial.float64_terms,
            53,
            "",
            "float64",
            polynomial.float64_interval or polynomial.interval,
        ),
    ):
        values: list[float] = []
        if terms:
            fit = Fit(polynomial.target, polynomial.weight, low, high, terms, bits)
            values, error = solve(fit)
            errors.append(f"2^{math.log2(error):.1f} on [{low:.4g}, {high:.4g}] in {label}")
        lists.append("{" + ", ".join(hexadecimal(value, suffix) for value in values) + "}")
    print(f"{polynomial.name}: {', '.join(errors)}")
    return (
        f"// {polynomial.formula}.\n"
        f"// Error of the fit: {', '.join(errors)}.\n"
        f"inline constexpr Coefficients<{polynomial.float32_terms}, {polynomial.float64_terms}> "
        f"{polynomial.name} = {{{', '.join(lists)}}};\n"
    )


def fit_piece(piecewise: Piecewise, piece: int) -> tuple[list[float], float]:
    origin = piecewise.origins[piece]
    # A root at zero has to be exact, so P is then its variable times a shorter polynomial.
    zeros = int(piece == 0 and piecewise.passes_through_zero)
    values, error = solve(
        Fit(
            lambda t: piecewise.target(origin + t) / t**zeros,
            lambda t: piecewise.weight(origin + t) * t**zeros,
            piecewise.edges[piece] - origin,
            piecewise.edges[piece + 1] - origin,
            piecewise.terms - zeros,
            24,
        )
    )
    return [0.0] * zeros + values, error


def declare_pieces(piecewise: Piecewise) -> str:
    pieces, errors = zip(*(fit_piece(piecewise, piece) for piece in range(8)), strict=True)
    terms = (", ".join(hexadecimal(v, "f") for v in term) for term in zip(*pieces, strict=True))
    edges = ", ".join(f"{edge:g}" for edge in piecewise.edges)
    error = f"2^{math.log2(max(errors)):.1f}"
    print(f"{piecewise.name}: {error}")
    return (
        f"// {piecewise.formula}.\n"
        f"// Error of the fit: {error} on the pieces between {edges}.\n"
        f"alignas(32) inline constexpr PiecewiseCoefficients<{piecewise.terms}> {piecewise.name} = "
        f"{{{{{', '.join(f'{{{term}}}' for term in terms)}}}}};\n"
    )


def declare_short_inverses() -> str:
    inverses = [n / 32 for n in (44, 40, 36, 32, 29, 27, 25, 23)]
    logarithms = [log(1 / mpf(inverse), 2) for inverse in inverses]
    highs = [round(float(value) * 2**16) / 2**16 for value in logarithms]
    with workprec(24):
        lows = [float(value - high) for value, high in zip(logarithms, highs, strict=True)]

    def table(name: str, values: list[float]) -> str:
        listed = ", ".join(hexadecimal(value, "f") for value in values)
        return f"alignas(32) inline constexpr std::array<float, 8> {name} = {{{listed}}};\n"

    return (
        "// Rough inverses of 0.7, 0.8, ... 1.4. For an m within 0.05 of one of those, m times its "
        "inverse less 1 is exact in float32.\n"
        + table("kShortInverses", inverses)
        + "// -log2 of each, as a sum. The first part adds to any exponent without rounding.\n"
        + table("kShortInverseLogs", highs)
        + table("kShortInverseLogsLow", lows)
    )


def declare_eighth_powers() -> str:
    lists = []
    for bits, suffix in ((24, "f"), (53, "")):
        with workprec(bits):
            powers = (float(2 ** (mpf(j) / 8)) for j in range(8))
            lists.append("{" + ", ".join(hexadecimal(power, suffix) for power in powers) + "}")
    kind = "alignas(64) inline constexpr Coefficients<8, 8>"
    return f"// 2^(j / 8).\n{kind} kEighthPowers = {{{', '.join(lists)}}};\n"


def declare_half_pi(
    name: str, comment: str, float32_bits: list[int], float64_bits: list[int]
) -> str:
    """pi / 2 as a sum of parts. The lists give the number of significant bits in each part."""
    lists = []
    for widths, suffix in ((float32_bits, "f"), (float64_bits, "")):
        rest, parts = pi / 2, []
        for bits in widths:
            with workprec(bits):
                part = +rest
            rest -= part
            parts.append(hexadecimal(float(part), suffix))
        lists.append("{" + ", ".join(parts) + "}")
    kind = f"Coefficients<{len(float32_bits)}, {len(float64_bits)}>"
    return f"// {comment}\ninline constexpr {kind} {name} = {{{', '.join(lists)}}};\n"


def declare_turn_bits() -> str:
    leading_zeros, words = 2, 21
    with workprec(64 * words + 64):
        bits = int(floor(ldexp(1 / (2 * pi), 64 * (words - leading_zeros))))
    listed = ", ".join(f"{bits >> 64 * i & 2**64 - 1:#018x}" for i in reversed(range(words)))
    return (
        f"// The bits of 1 / (2 pi), with {leading_zeros} words before the point.\n"
        f"inline constexpr std::array<uint64_t, {words}> kTurnsPerRadian = {{{listed}}};\n"
    )


def declare_all() -> list[str]:
    return [
        *map(declare, POLYNOMIALS),
        *map(declare_pieces, PIECEWISE_POLYNOMIALS),
        declare_short_inverses(),
        declare_eighth_powers(),
        declare_half_pi("kHalfPi", "pi / 2, as a sum.", [24] * 3, [53] * 3),
        declare_half_pi(
            "kHalfPiShort",
            "The same in parts that multiply without rounding.",
            [11, 11, 11, 24],
            [33, 33, 33, 53],
        ),
        declare_turn_bits(),
    ]


HEADER = """\
// Written by tools/coefficients/generate.py. Change that, then run `tools/dev coefficients`.
#ifndef LANEWISE_KERNELS_MATH_COEFFICIENTS_H_
#define LANEWISE_KERNELS_MATH_COEFFICIENTS_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace lanewise {{

// A polynomial for each lane type that uses it, constant term first.
template <size_t kFloat32Terms, size_t kFloat64Terms>
struct Coefficients {{
  std::array<float, kFloat32Terms> float32;
  std::array<double, kFloat64Terms> float64;
}};

// A float32 polynomial for each of eight pieces of a range, by term and then by piece.
template <size_t kTerms>
using PiecewiseCoefficients = std::array<std::array<float, 8>, kTerms>;

{}
}}  // namespace lanewise

#endif  // LANEWISE_KERNELS_MATH_COEFFICIENTS_H_
"""

if __name__ == "__main__":
    OUTPUT.write_text(HEADER.format("\n".join(declare_all())))
