"""Products of quantized weights: GGUF's blocks, and ONNX's operators with zero points."""

import numpy as np
from models.llama_file import random_tensor

from ..case import SOURCES, Array, Case, Name, Problem, with_sizes
from .conv import convolve

X_ZERO, Y_ZERO = 121, 130  # the zero points of the input and the output
WEIGHT_TYPES = {"u8": (np.uint8, 131), "i8": (np.int8, 3)}  # each with its zero point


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


def requantized(channel: str, total: str) -> str:
    return f"sat_u8(round(multiplier[{channel}] * f32({total})) + {Y_ZERO})"


def channel_parameters(weight_type: str) -> str:
    return f"w0: const {weight_type}[N], multiplier: const f32[N]"


def matmul_text(weight_type: str) -> str:
    total = f"sum((i32(X[i, k]) - {X_ZERO}) * (i32(W[k, j]) - i32(w0[j])) for k in K)"
    inputs = f"X: u8[M, K], W: const {weight_type}[K, N], {channel_parameters(weight_type)}"
    return f"""\
kernel qlinear({inputs}) -> (Y: u8[M, N]) {{
  Y[i, j] = {requantized("j", total)}
}}
"""


def conv_text(weight_type: str, layout: str) -> str:
    def ordered(h: str, w: str, c: str) -> str:
        return ", ".join([h, w, c] if layout == "nhwc" else [c, h, w])

    pixel = f"i32(pad(X[i, {ordered('y + r - 1', 'x + s - 1', 'c')}], {X_ZERO})) - {X_ZERO}"
    total = f"sum(({pixel}) * (i32(W[n, c, r, s]) - i32(w0[n])) for r in 3, s in 3, c in C)"
    inputs = f"X: u8[1, {ordered('P', 'Q', 'C')}], W: const {weight_type}[N, C, 3, 3]"
    return f"""\
kernel qlinear({inputs}, {channel_parameters(weight_type)})
    -> (Y: u8[1, {ordered("P", "Q", "N")}]) {{
  Y[i, {ordered("y", "x", "n")}] = {requantized("n", total)}
}}
"""


def random_bytes(name: Name, dtype: type, *shape: int) -> Array:
    least = np.iinfo(dtype).min
    return name.place(name.generator.integers(least, least + 256, shape).astype(dtype))


def qlinear(name: Name) -> Case:
    """qlinear-matmul-MxNxK or qlinear-nhwc|nchw-HxWxCxK (3 by 3), with u8 or i8 for the weights"""
    kind, weight_type = name.choice("matmul", "nhwc", "nchw"), name.choice("u8", "i8")
    dtype, w_zero = WEIGHT_TYPES[weight_type]
    if kind == "matmul":
        m, n, k = name.shape
        x, w = random_bytes(name, np.uint8, m, k), random_bytes(name, dtype, k, n)
        totals = (x.astype(float) - X_ZERO) @ (w.astype(float) - w_zero)
        text, sizes = matmul_text(weight_type), {"M": m, "N": n, "K": k}
    else:
        height, width, channels, n = name.shape
        m, k = height * width, 9 * channels
        x = random_bytes(name, np.uint8, 1, height, width, channels)
        w = random_bytes(name, dtype, n, channels, 3, 3)
        text, sizes = conv_text(weight_type, kind), {"P": height, "Q": width, "C": channels, "N": n}
        window = {"N": 1, "K": n, "R": 3, "pad": 1, "groups": 1, "stride": 1, "dilation": 1}
        weights = w.transpose(2, 3, 1, 0).astype(float) - w_zero
        totals = convolve(x.astype(float) - X_ZERO, weights, sizes | window)
    zero = name.place(np.full(n, w_zero, dtype))
    multiplier = name.place((name.random(n, low=0.5) / (128 * k**0.5)).astype(np.float32))
    expected = np.clip(np.rint(multiplier * totals.astype(np.float32)) + Y_ZERO, 0, 255)
    if kind == "nchw":
        x, expected = name.place(x.transpose(0, 3, 1, 2)), expected.transpose(0, 3, 1, 2)
    tensors = [x, w, zero, multiplier, name.empty(expected.shape, np.uint8)]
    text, open_sizes = with_sizes(name, text, sizes)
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
