"""Derives the constants of the math functions, and prints the error of each fit.

Usage: python3 scripts/coefficients.py | clang-format-19 > codegen/math/coefficients.h
It needs numpy and mpmath.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp

mp.prec = 200
Real = Any  # one of mpmath's numbers
Vector = list[Real]

PRECISIONS = (24, 53)  # of f32 and f64
POINTS = 160


def rounded(x: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +x


def to_multiple(x: Real, exponent: int) -> Real:
    return mp.ldexp(mp.nint(mp.ldexp(x, -exponent)), exponent)


def minus(a: Vector, factor: Real, b: Vector) -> Vector:
    return [x - factor * y for x, y in zip(a, b, strict=True)]


def orthonormal(columns: list[Vector]) -> list[Vector]:
    result: list[Vector] = []
    for column in columns:
        for unit in result:
            column = minus(column, mp.fdot(column, unit), unit)
        length = mp.norm(column)
        result.append([x / length for x in column])
    return result


def last_minimax_coordinate(units: list[Vector], wanted: Vector) -> Real:
    """Lawson's iteration corrects the least-squares fit, by so little that doubles are enough."""
    rest, coordinate = wanted, mp.zero
    for unit in units:
        coordinate = mp.fdot(rest, unit)
        rest = minus(rest, coordinate, unit)
    basis, target = np.array(units, float).T, np.array(rest, float)
    weights = np.ones(len(rest))
    for _ in range(100):
        correction = np.linalg.solve(basis.T * weights @ basis, basis.T * weights @ target)
        weights *= np.abs(target - basis @ correction)
        weights = weights / weights.max() + 1e-12
    return coordinate + float(correction[-1])


def minimax(columns: list[Vector], wanted: Vector, bits: int) -> Vector:
    """Rounds one coefficient at a time, so that the later ones make up for its error."""
    units, result = orthonormal(columns[::-1]), []
    for column in columns:
        coordinate = last_minimax_coordinate(units, wanted)
        result.append(rounded(coordinate / mp.fdot(column, units.pop()), bits))
        wanted = minus(wanted, result[-1], column)
    return result


@dataclass
class Fit:
    """A polynomial, or a ratio of two, that stands for `wanted` from `low` to `high`."""

    name: str
    meaning: str
    low: Real
    high: Real  # or a pair, for f32 and f64
    wanted: Callable[[Real], Real]
    weight: Callable[[Real], Real]  # turns its error into the relative error of the function
    counts: tuple[int, int]  # of coefficients, in f32 and f64
    divisor_counts: tuple[int, int] = (0, 0)  # besides the leading 1

    def solve(self, count: int, divisor_count: int, bits: int) -> tuple[Vector, Vector]:
        """For a ratio, fits P - wanted * Q to zero, weighted by the Q of the round before."""
        shares = [(1 - mp.cospi((i + 0.5) / POINTS)) / 2 for i in range(POINTS)]
        high = self.high[PRECISIONS.index(bits)] if isinstance(self.high, tuple) else self.high
        points = [self.low + (high - self.low) * share for share in shares]
        rows = [(x, self.wanted(x), abs(self.weight(x))) for x in points]
        powers = [(k, False) for k in range(count)] + [(k + 1, True) for k in range(divisor_count)]
        powers.sort()
        divisor = [mp.one]
        for precision in [mp.prec] * (3 if divisor_count else 0) + [bits]:
            scaled = [(x, y, w / mp.polyval(divisor[::-1], x)) for x, y, w in rows]
            columns = [
                [w * x**k * (-y if divides else 1) for x, y, w in scaled] for k, divides in powers
            ]
            solution = minimax(columns, [w * y for _, y, w in scaled], precision)
            found = list(zip(solution, powers, strict=True))
            dividend = [c for c, (_, divides) in found if not divides]
            divisor = [mp.one] + [c for c, (_, divides) in found if divides]
        error = max(
            w * abs(mp.polyval(dividend[::-1], x) / mp.polyval(divisor[::-1], x) - y)
            for x, y, w in rows
        )
        print(f"{self.name}: {float(error * 2**bits):.2g} * 2^-{bits}", file=sys.stderr)
        return dividend, divisor

    def write(self) -> None:
        solved = [
            self.solve(count, divisor_count, bits) if count else ([], [])
            for count, divisor_count, bits in zip(
                self.counts, self.divisor_counts, PRECISIONS, strict=True
            )
        ]
        write(f"{self.name}_series", self.meaning, [dividend for dividend, _ in solved])
        if any(self.divisor_counts):
            write(f"{self.name}_divisor", "Its Q.", [divisor for _, divisor in solved])


def write(name: str, meaning: str, lists: Sequence[Vector]) -> None:
    def text(values: Vector) -> str:
        digits = ", ".join(repr(float(x)) for x in values)
        return f"{{{len(values)}, {{{digits or 0}}}}}"

    print(f"\n/* {meaning} */\nstatic const tn_numbers {name}[2] = {{")
    print(", ".join(map(text, lists)) + "};")


def odd(name: str, high: Real, f: Callable[[Real], Real], *counts: tuple[int, int]) -> Fit:
    def wanted(z: Real) -> Real:
        return (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    divided = " / Q(x^2)" * (len(counts) > 1)
    meaning = f"{name} x = x + x^3 P(x^2){divided}, up to {float(high):.3g}."
    return Fit(name, meaning, 0, high**2, wanted, lambda z: z / (1 + z * wanted(z)), *counts)


def scaled_erfc(x: Real) -> Real:
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


# pow rounds 20 times the mantissa, and finds its entry by the low four bits.
POW_STEPS = sorted(range(15, 31), key=lambda step: step % 16)
# With so few bits, mantissa * inverse - 1 is exact while it is below 1/16.
POW_INVERSES = [to_multiple(mp.mpf(20) / step, -4 if step < 20 else -5) for step in POW_STEPS]
POW_RESTS = [
    min(max(step + side, 15), 30) * inverse / 20 - 1
    for step, inverse in zip(POW_STEPS, POW_INVERSES, strict=True)
    for side in (-0.5, 0.5)
]
assert max(map(abs, POW_RESTS)) < 1 / 16

# The ranges leave room for a quotient that was rounded the wrong way.
HALF_LN2 = mp.ln2 / 2 + 0.0001
SLACK = 0.012

FITS = [
    Fit(
        "exp",
        "exp x = 1 + x P(x), within ln 2 / 2 of zero.",
        -HALF_LN2,
        HALF_LN2,
        lambda x: mp.expm1(x) / x,
        lambda x: x / mp.exp(x),
        (5, 10),
    ),
    Fit(
        "exp2",
        "2^x = 1 + x P(x), within 1/2 of zero.",
        -0.5,
        0.5,
        lambda x: (2**x - 1) / x,
        lambda x: x / 2**x,
        (5, 10),
    ),
    Fit(
        "expm1",
        "exp x - 1 = x + x^2 P(x), within ln 2 / 2 of zero.",
        -HALF_LN2,
        HALF_LN2,
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        (5, 10),
    ),
    odd("sinh", HALF_LN2, mp.sinh, (2, 5)),
    Fit(
        "cosh",
        "cosh x = 1 + x^2 P(x^2), up to ln 2 / 2.",
        0,
        HALF_LN2**2,
        lambda z: (mp.cosh(mp.sqrt(z)) - 1) / z,
        lambda z: z,
        (3, 5),
    ),
    Fit(
        "erf",
        "erf x = 1 - exp(-x - x P(x) / Q(x)), until that rounds to 1.",
        0,
        (4, 6),
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        lambda x: x * mp.erfc(x) / mp.erf(x),
        (8, 9),
        (0, 7),
    ),
    Fit(
        "erfc",
        "erfc x = exp(-x^2) (1 + x P(x) / Q(x)) / (1 + 2 x), until it underflows.",
        0,
        (10.25, 27.5),
        lambda x: (scaled_erfc(x) - 1) / x,
        lambda x: x / scaled_erfc(x),
        (5, 10),
        (5, 10),
    ),
    Fit(
        "log1p",
        "log(1 + x) = x + x^2 P(x), from -1/4 to 1/2.",
        -0.25,
        0.5,
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        (8, 0),
    ),
    Fit(
        "atanh",
        "2 atanh x = 2 x + x^3 P(x^2), up to 1/5.",
        0,
        0.04,
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z / 2,
        (0, 7),
    ),
    Fit(
        "pow_log",
        "log(1 + x) = x - x^2 / 2 + x^3 P(x), over what pow_inverses leave.",
        min(POW_RESTS),
        max(POW_RESTS),
        lambda x: (mp.log1p(x) - x + x**2 / 2) / x**3,
        lambda x: x**2,
        (4, 9),
    ),
    Fit(
        "cbrt",
        "cbrt(1 + x) = 1 + x P(x), from -1/4 to 1/2.",
        -0.25,
        0.5,
        lambda x: (mp.cbrt(1 + x) - 1) / x,
        lambda x: x / mp.cbrt(1 + x),
        (7, 0),
    ),
    Fit(
        "inverse_cbrt",
        "1 / cbrt x is roughly P(x), from 3/4 to 3/2.",
        0.75,
        1.5,
        lambda x: 1 / mp.cbrt(x),
        mp.cbrt,
        (0, 7),
    ),
    Fit(
        "rsqrt",
        "1 / sqrt x is roughly P(x), from 3/4 to 27/32.",
        0.75,
        mp.mpf(27) / 32,
        lambda x: 1 / mp.sqrt(x),
        mp.sqrt,
        (3, 3),
    ),
    odd("sin", mp.pi / 2 + SLACK, mp.sin, (4, 8)),
    odd("tan", mp.pi / 4 + SLACK, mp.tan, (6, 3), (0, 3)),
    odd("asin", mp.mpf(0.5), mp.asin, (5, 12)),
    odd("atan", mp.one, mp.atan, (8, 6), (0, 6)),
]


def head_and_tail(x: Real, bits: int) -> Vector:
    """The head is short enough that adding it up as often as an exponent says is exact."""
    head = to_multiple(x, -15 if bits == 24 else -41)
    return [head, rounded(x - head, bits)]


def in_three_parts(x: Real, bits: int) -> Vector:
    parts: Vector = []
    for _ in range(3):
        parts.append(rounded(x - sum(parts), bits))
    return parts


def write_words(name: str, meaning: str, value: int, count: int) -> None:
    words = ", ".join(f"{value >> 64 * i & 2**64 - 1:#x}" for i in range(count))
    print(f"\n/* {meaning} */\nstatic const uint64_t {name}[] = {{{words}}};")


def main() -> None:
    print("/* Written by scripts/coefficients.py. Each pair is for f32 and f64, and a polynomial")
    print(" * has its lowest power first. */")
    print("#ifndef TN_CODEGEN_MATH_COEFFICIENTS_H\n#define TN_CODEGEN_MATH_COEFFICIENTS_H\n")
    print('#include "codegen/math/lanes.h"')
    for fit in FITS:
        fit.write()
    third = mp.cbrt(2)
    parabola = [mp.one, (third - 1 / third) / 2, (1 / third + third) / 2 - 1]
    write("cbrt_of_two_series", "2^(x / 3) = P(x) at -1, 0 and 1.", [parabola] * 2)
    write("ln2_parts", "A short head, and a tail.", [head_and_tail(mp.ln2, b) for b in PRECISIONS])
    write("pi_parts", "Their sum is pi.", [in_three_parts(mp.pi, b) for b in PRECISIONS])
    write("pow_inverses", "Near 20 / k, at k % 16, for k from 15 to 30.", [POW_INVERSES] * 2)
    logs = [[head_and_tail(-mp.log(x), bits) for x in POW_INVERSES] for bits in PRECISIONS]
    heads, tails = ([[pair[i] for pair in row] for row in logs] for i in (0, 1))
    write("pow_log_heads", "-log of each inverse: the short heads.", heads)
    write("pow_log_tails", "Their tails.", tails)
    with mp.workprec(1300):
        write_words("pi_bits", "pi * 2^124, the low word first.", int(mp.ldexp(mp.pi, 124)), 2)
        write_words("turn_bits", "2^1168 / (2 pi), likewise.", int(mp.ldexp(1 / mp.pi, 1167)), 20)
    print("\n#endif")


if __name__ == "__main__":
    main()
