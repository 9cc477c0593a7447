"""Products of quantized weights: GGUF's blocks, and ONNX's operators with zero points."""

import numpy as np
from models.llama_file import random_tensor

from ..case import SOURCES, Array, Case, Name, Problem, with_sizes
from .conv import convolve

X_ZERO, Y_ZERO = 121, 130
REQUANTIZE = f"sat_u8(round(multiplier[{{}}] * f32({{}})) + {Y_ZERO})"
OPERANDS = "w0: const {0}[N], multiplier: const f32[N]"


def blocks(name: Name) -> Case:
    """blocks-Q8_0|Q4_0|Q4_K-MxNxK, with open (the rows)"""
    form = name.choice("Q8_0", "Q4_0", "Q4_K")
    m, n, k = name.shape
    weights, x = random_tensor(name.generator, form, n, k), name.random(m, k)
    rows = "M" if "open" in name else m
    text = (
        f"kernel blocks(X: f32[{rows}, {k}], W: const u8[{n}, {weights.rows.shape[1]}])"
        f" -> (Y: f32[{rows}, {n}]) {{\n  Y = {form}_product(X, W)\n}}\n"
    )
    return Case(
        (SOURCES / "models" / "formats.tn").read_text() + text,
        [x, name.place(weights.rows), name.empty((m, n), np.float32)],
        weights.product(x),
        [],
        {"M": m} if "open" in name else {},
        operations=2 * m * n * k if m > 1 else 0,
        type="u8i8",
    )


def qlinear(name: Name) -> Case:
    """qlinear-matmul-MxNxK or qlinear-nhwc|nchw-HxWxCxK (3 by 3), with u8 or i8 for the weights"""
    kind, weight_type = name.choice("matmul", "nhwc", "nchw"), name.choice("u8", "i8")
    dtype, least = (np.uint8, 0) if weight_type == "u8" else (np.int8, -128)

    def draw(low: int, high: int, shape: tuple[int, ...], as_type: type) -> Array:
        return name.place(name.generator.integers(low, high, shape).astype(as_type))

    if kind == "matmul":
        m, n, k = name.shape
        x, w = draw(0, 256, (m, k), np.uint8), draw(least, least + 256, (k, n), dtype)
    else:
        height, width, channels, n = name.shape
        m, k = height * width, 9 * channels
        x = draw(0, 256, (1, height, width, channels), np.uint8)
        w = draw(least, least + 256, (n, channels, 3, 3), dtype)
    zero = name.place(np.full(n, least + 131, dtype))
    multiplier = name.place((name.random(n, low=0.5) / (128 * k**0.5)).astype(np.float32))
    rows, weights = x.astype(np.float64) - X_ZERO, w.astype(np.float64) - (least + 131)
    operands = OPERANDS.format(weight_type)
    if kind == "matmul":
        totals, sizes = rows @ weights, {"M": m, "N": n, "K": k}
        total = f"sum((i32(X[i, k]) - {X_ZERO}) * (i32(W[k, j]) - i32(w0[j])) for k in K)"
        text = f"(X: u8[M, K], W: const {weight_type}[K, N], {operands}) -> (Y: u8[M, N]) {{\n"
        text += f"  Y[i, j] = {REQUANTIZE.format('j', total)}\n}}\n"
    else:
        z = {"N": 1, "P": height, "Q": width, "C": channels, "K": n, "R": 3, "pad": 1}
        z |= {"groups": 1, "stride": 1, "dilation": 1}
        totals = convolve(rows, weights.transpose(2, 3, 1, 0), z)
        sizes = {"P": height, "Q": width, "C": channels, "N": n}
        order = "{}, {}, {}" if kind == "nhwc" else "{2}, {0}, {1}"
        pixel = f"i32(pad(X[i, {order.format('y + r - 1', 'x + s - 1', 'c')}], {X_ZERO}))"
        total = f"sum(({pixel} - {X_ZERO}) * (i32(W[n, c, r, s]) - i32(w0[n]))"
        total += " for r in 3, s in 3, c in C)"
        text = f"(X: u8[1, {order.format(*'PQC')}], W: const {weight_type}[N, C, 3, 3], {operands})"
        text += f"\n    -> (Y: u8[1, {order.format(*'PQN')}]) {{\n"
        text += f"  Y[i, {order.format(*'yxn')}] = {REQUANTIZE.format('n', total)}\n}}\n"
    expected = np.clip(np.rint(multiplier * totals.astype(np.float32)) + Y_ZERO, 0, 255)
    if kind == "nchw":
        x, expected = name.place(x.transpose(0, 3, 1, 2)), expected.transpose(0, 3, 1, 2)
    tensors = [x, w, zero, multiplier, name.empty(expected.shape, np.uint8)]
    text, open_sizes = with_sizes(name, "kernel qlinear" + text, sizes)
    return Case(
        text,
        tensors,
        expected.astype(np.uint8),
        [Problem("qlinear", kind, {"x_zero": X_ZERO, "y_zero": Y_ZERO}, [*tensors])],
        open_sizes,
        tolerance=0,
        operations=2 * m * n * k,
        type="u8i8",
    )


FAMILIES = {"blocks": blocks, "qlinear": qlinear}
