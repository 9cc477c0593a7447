"""The family of matrix products."""

import math

import numpy as np

from ..case import Array, Case, Name, Problem, with_sizes

# The types of A, B and the result.
PRODUCT_TYPES = {
    "f32": ("f32", "f32", "f32"),
    "f64": ("f64", "f64", "f64"),
    "bf16": ("bf16", "bf16", "f32"),
    "f16": ("f16", "f16", "f32"),
    "u8i8": ("u8", "i8", "i32"),
    "i8i8": ("i8", "i8", "i32"),
}


def factor(name: Name, kind: str, shape: list[int], is_weight: bool) -> tuple[Array, Array]:
    """A matrix as it is stored, and its values as floats."""
    values = name.random(*shape, dtype=np.float64 if kind == "f64" else np.float32)
    if kind == "bf16":
        bits = values.view(np.uint32)
        bits &= 0xFFFF0000
        return name.place((bits >> 16).astype(np.uint16)), values
    if kind == "f16":
        halves = name.place(values.astype(np.float16))
        return halves, halves.astype(np.float32)
    if kind in ("u8", "i8"):
        # Without VNNI, oneDNN is exact only on even weights of 7 bits.
        whole = np.floor(values * 32) * 2 if is_weight else np.floor(values * 128)
        integers = (whole + 128).astype(np.uint8) if kind == "u8" else whole.astype(np.int8)
        return name.place(integers), integers.astype(np.float64)
    return values, values


def gemm_text(name: Name, kind: str, transposed: list[bool], is_batched: bool) -> str:
    a_type, b_type, c_type = PRODUCT_TYPES[kind]
    batch, b = ("L, ", "b, ") if is_batched else ("", "")
    a_shape, a_index = ("K, M", "k, i") if transposed[0] else ("M, K", "i, k")
    b_shape, b_index = ("N, K", "j, k") if transposed[1] else ("K, N", "k, j")
    lda, ldb, ldc = (f" strides(ld{x}, 1)" if "strided" in name else "" for x in "abc")
    const = "const " if "const" in name else ""
    inputs = f"A: {a_type}[{batch}{a_shape}]{lda}, B: {const}{b_type}[{batch}{b_shape}]{ldb}"
    reads = [f"A[{b}{a_index}]", f"B[{b}{b_index}]"]
    if a_type != c_type:
        reads = [f"{c_type}({read})" for read in reads]
    value = f"sum({reads[0]} * {reads[1]} for k in K)"
    if "bias" in name:
        inputs += f", bias: {const}{c_type}[N]"
        value += " + bias[j]"
    if "relu" in name:
        value = f"max({value}, 0)"
    relaxed = " relaxed" if kind == "bf16" else ""
    return (
        f"kernel gemm({inputs}) -> (C: {c_type}[{batch}M, N]{ldc}){relaxed} {{\n"
        f"  C[{b}i, j] = {value}\n}}\n"
    )


def gemm(name: Name) -> Case:
    """gemm-TYPE-[BATCHx]MxNxK, with nt, tn or tt; const, bias, relu; open, strided"""
    kind = name.choice(*PRODUCT_TYPES)
    *batch, m, n, k = name.shape
    transposed = [letter == "t" for letter in name.choice("nn", "nt", "tn", "tt")]
    shapes = [[k, m] if transposed[0] else [m, k], [n, k] if transposed[1] else [k, n]]
    (a, left), (b, right) = (
        factor(name, PRODUCT_TYPES[kind][i], batch + shapes[i], i == 1) for i in range(2)
    )
    expected = (left.mT if transposed[0] else left) @ (right.mT if transposed[1] else right)
    is_exact = PRODUCT_TYPES[kind][2] == "i32"
    expected = expected.astype(np.int32) if is_exact else expected
    bias = name.place((name.random(n) * 9).astype(expected.dtype)) if "bias" in name else None
    expected = expected if bias is None else expected + bias
    c = name.empty(expected.shape, expected.dtype)
    sizes = {"M": m, "N": n, "K": k}
    strides = {"lda": a.shape[-1], "ldb": b.shape[-1], "ldc": n}
    text = gemm_text(name, kind, transposed, bool(batch))
    text, open_sizes = with_sizes(name, text, sizes | strides | {"L": math.prod(batch)})
    sizes |= {"batch": math.prod(batch), "const": "const" in name}
    sizes |= {"transpose_a": transposed[0], "transpose_b": transposed[1]}
    is_vector = min(m, n) == 1
    return Case(
        text,
        [tensor for tensor in (a, b, bias, c) if tensor is not None],
        np.maximum(expected, 0) if "relu" in name else expected,
        [] if "relu" in name else [Problem("gemm", kind, sizes, [a, b, bias, c])],
        open_sizes,
        tolerance=0 if is_exact else 1e-12 if kind == "f64" else 1e-4,
        operations=0 if is_vector else 2 * c.size * k,
        type=kind,
    )


FAMILIES = {"gemm": gemm}
