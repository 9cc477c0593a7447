"""The families of cases that compute. Each gives a kernel, its inputs and the right answer."""

import math
import re

import numpy as np

from .case import Array, Case, Name, Problem, with_sizes
from .movement import stored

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


def conv_text(layout: str, z: dict[str, int]) -> str:
    def place(output: str, tap: str) -> str:
        index = output + (f" * {z['stride']}" if z["stride"] > 1 else "")
        index += f" + {tap}" + (f" * {z['dilation']}" if z["dilation"] > 1 else "")
        return index + (f" - {z['pad']}" if z["pad"] else "")

    def ordered(n: str, h: str, w: str, c: str) -> str:
        return ", ".join([n, h, w, c] if layout == "nhwc" else [n, c, h, w])

    inputs, outputs, r = z["C"] // z["groups"], z["K"] // z["groups"], z["R"]
    is_depthwise = inputs == outputs == 1
    channel = "c" if z["groups"] == 1 else f"k / {outputs} * {inputs} + c"
    read = f"X[{ordered('n', place('p', 'r'), place('q', 's'), 'k' if is_depthwise else channel)}]"
    read = f"pad({read}, 0)" if z["pad"] else read
    depth, c, over = ("", "", "") if is_depthwise else (f"{inputs}, ", "c, ", f", c in {inputs}")
    p, q = (f"({x} - 1) / {z['stride']} + 1" if z["stride"] > 1 else x for x in "HW")
    blocks = " layout(NCHW -> NCHW16c)" if layout == "nchw16c" else ""
    return f"""\
kernel conv(X: f32[{ordered("N", "H", "W", str(z["C"]))}]{blocks},
            F: const f32[{r}, {r}, {depth}{z["K"]}], bias: const f32[{z["K"]}])
    -> (Y: f32[{ordered("N", p, q, str(z["K"]))}]{blocks}) {{
  Y[{ordered("n", "p", "q", "k")}] = sum({read} * F[r, s, {c}k]
                      for r in {r}, s in {r}{over}) + bias[k]
}}
"""


def convolve(x: Array, weights: Array, z: dict[str, int]) -> Array:
    edge, groups, stride = (z["pad"], z["pad"]), z["groups"], z["stride"]
    padded = np.pad(x, [(0, 0), edge, edge, (0, 0)])
    result = np.zeros((groups, z["N"] * z["P"] * z["Q"], z["K"] // groups), np.float32)
    for r, s in np.ndindex(z["R"], z["R"]):
        shifted = padded[:, r * z["dilation"] :: stride, s * z["dilation"] :: stride]
        pixels = shifted[:, : z["P"], : z["Q"]].reshape(-1, groups, z["C"] // groups)
        taps = weights[r, s].reshape(z["C"] // groups, groups, -1)
        result += pixels.swapaxes(0, 1) @ taps.swapaxes(0, 1)
    return result.swapaxes(0, 1).reshape(z["N"], z["P"], z["Q"], z["K"])


def conv(name: Name) -> Case:
    """conv-nhwc|nchw|nchw16c-NxHxWxCxK, with r3 (odd), s2, d2 (dilation), g8, dw; noconst, open"""
    layout = name.choice("nhwc", "nchw", "nchw16c")
    n, h, w, c, k = name.shape
    r, stride, dilation = name.number("r", 3), name.number("s", 1), name.number("d", 1)
    groups = c if "dw" in name else name.number("g", 1)
    z = {"N": n, "H": h, "W": w, "C": c, "K": k, "R": r, "groups": groups}
    z |= {"P": (h - 1) // stride + 1, "Q": (w - 1) // stride + 1}
    z |= {"stride": stride, "dilation": dilation, "pad": r // 2 * dilation}
    z |= {"is_nchw": layout == "nchw", "is_blocked": layout == "nchw16c"}
    image, weights, bias = (
        name.random(n, h, w, c),
        name.random(r, r, c // groups, k),
        name.random(k),
    )
    storage = {"nhwc": "NHWC", "nchw": "NCHW", "nchw16c": "NCHW16c"}[layout]
    expected = stored(convolve(image, weights, z) + bias, "NHWC", storage)
    x, y = name.place(stored(image, "NHWC", storage)), name.empty(expected.shape, np.float32)
    text, open_sizes = with_sizes(name, conv_text(layout, z), {"N": n, "H": h, "W": w})
    text = text.replace("const ", "") if "noconst" in name else text
    problem = Problem("conv", "f32", z, [x, weights, bias, y])
    operations = 2 * n * z["P"] * z["Q"] * weights.size
    return Case(text, [x, weights, bias, y], expected, [problem], open_sizes, operations=operations)


def simple_case(
    name: Name, text: str, sizes: dict[str, int], inputs: list[Array], expected: Array
) -> Case:
    """A case whose kernel and problem share their sizes and tensors."""
    tensors = [*inputs, name.empty(expected.shape, expected.dtype)]
    text, open_sizes = with_sizes(name, text, sizes)
    return Case(
        text, tensors, expected, [Problem(name.family, "f32", sizes, [*tensors])], open_sizes
    )


def normalized(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


SOFTMAX = """\
kernel softmax(X: f32[rows, columns]) -> (Y: f32[rows, columns]) {
  top[i in rows] = max(X[i, j] for j in columns)
  E[i in rows, j in columns] = exp(X[i, j] - top[i])
  total[i in rows] = sum(E[i, j] for j in columns)
  Y[i, j] = E[i, j] / total[i]
}
"""


def softmax(name: Name) -> Case:
    """softmax-ROWSxCOLUMNS, with open"""
    x = name.random(*name.shape, low=-8)
    sizes = dict(zip(("rows", "columns"), name.shape, strict=True))
    return simple_case(name, SOFTMAX, sizes, [x], normalized(x))


LAYERNORM = """\
kernel layernorm(X: f32[rows, columns], scale: f32[columns], shift: f32[columns])
    -> (Y: f32[rows, columns]) {
  mean[i in rows] = sum(X[i, j] for j in columns) / f32(columns)
  D[i in rows, j in columns] = X[i, j] - mean[i]
  variance[i in rows] = sum(D[i, j] * D[i, j] for j in columns) / f32(columns)
  Y[i, j] = D[i, j] * rsqrt(variance[i] + 1e-5) * scale[j] + shift[j]
}
"""


def layernorm(name: Name) -> Case:
    """layernorm-ROWSxCOLUMNS, with open"""
    rows, columns = name.shape
    x, scale, shift = name.random(rows, columns, low=-3), name.random(columns), name.random(columns)
    centred = x - x.mean(-1, keepdims=True)
    expected = centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + shift
    sizes = {"rows": rows, "columns": columns}
    return simple_case(name, LAYERNORM, sizes, [x, scale, shift], expected)


ATTENTION = """\
kernel attention(Q: f32[heads, length, depth], K: f32[heads, length, depth],
                 V: f32[heads, length, depth]) -> (Y: f32[heads, length, depth]) {
  S[h in heads, i in length, j in length] =
      sum(Q[h, i, d] * K[h, j, d] for d in depth) * rsqrt(f32(depth))
  top[h in heads, i in length] = max(S[h, i, j] for j in length)
  E[h in heads, i in length, j in length] = exp(S[h, i, j] - top[h, i])
  total[h in heads, i in length] = sum(E[h, i, j] for j in length)
  Y[h, i, d] = sum(E[h, i, j] * V[h, j, d] for j in length) / total[h, i]
}
"""


def attention(name: Name) -> Case:
    """attention-HEADSxLENGTHxDEPTH, with causal, g3 (heads that share keys and values); open"""
    heads, length, depth = name.shape
    group, text = name.number("g", 1), ATTENTION
    q, k, v = (name.random(count, length, depth) for count in (heads, *[heads // group] * 2))
    scores = q @ np.repeat(k, group, 0).mT / depth**0.5
    if group > 1:
        text = re.sub(r"([KV](: f32)?\[h(eads)?)", rf"\1 / {group}", text)
    if "causal" in name:
        text = text.replace("j in length", "j in i + 1")
        scores[:, *np.triu_indices(length, 1)] = -np.inf
    sizes = {"heads": heads, "length": length, "depth": depth}
    case = simple_case(name, text, sizes, [q, k, v], normalized(scores) @ np.repeat(v, group, 0))
    case.operations = 4 * heads * length * length * depth  # as if it were not causal
    case.problems = [] if group > 1 or "causal" in name else case.problems
    return case


BLUR = """\
kernel blur(X: u16[H + 2, W + 2]) -> (Y: u16[H, W]) {
  across[y in H + 2, x in W] = (X[y, x] + X[y, x + 1] + X[y, x + 2]) / 3
  Y[y, x] = (across[y, x] + across[y + 1, x] + across[y + 2, x]) / 3
}
"""


def blur(name: Name) -> Case:
    """blur-HxW, with open"""
    h, w = name.shape
    x = name.place(name.generator.integers(4096, size=(h + 2, w + 2), dtype=np.uint16))
    across = (x[:, :-2] + x[:, 1:-1] + x[:, 2:]) // 3
    expected = (across[:-2] + across[1:-1] + across[2:]) // 3
    case = simple_case(name, BLUR, {"H": h, "W": w}, [x], expected)
    case.tolerance = 0
    return case


UNSHARP = """\
kernel unsharp(X: f32[3, H + 6, W + 6], taps: f32[7]) -> (Y: f32[3, H, W]) {
  gray[y in H + 6, x in W + 6] = 0.299 * X[0, y, x] + 0.587 * X[1, y, x] + 0.114 * X[2, y, x]
  down[y in H, x in W + 6] = sum(taps[t] * gray[y + t, x] for t in 7)
  blurred[y in H, x in W] = sum(taps[t] * down[y, x + t] for t in 7)
  ratio[y in H, x in W] = (2 * gray[y + 3, x + 3] - blurred[y, x]) / gray[y + 3, x + 3]
  Y[c, y, x] = ratio[y, x] * X[c, y + 3, x + 3]
}
"""


def unsharp(name: Name) -> Case:
    """unsharp-HxW, with open"""
    h, w = name.shape
    x = name.random(3, h + 6, w + 6, low=0.1)
    taps = name.place(normalized(np.arange(-3, 4, dtype=np.float32) ** 2 / -4.5))
    gray = 0.299 * x[0] + 0.587 * x[1] + 0.114 * x[2]
    down = np.sum([taps[t] * gray[t : t + h] for t in range(7)], axis=0)
    blurred = np.sum([taps[t] * down[:, t : t + w] for t in range(7)], axis=0)
    expected = (2 - blurred / gray[3:-3, 3:-3]) * x[:, 3:-3, 3:-3]
    return simple_case(name, UNSHARP, {"H": h, "W": w}, [x, taps], expected)


ROWSUM = """\
kernel rowsum(X: f32[rows, columns]) -> (Y: f32[rows]) {
  Y[i] = sum(X[i, j] for j in columns)
}
"""


def rowsum(name: Name) -> Case:
    """rowsum-ROWSxCOLUMNS, with open"""
    x = name.random(*name.shape)
    sizes = dict(zip(("rows", "columns"), name.shape, strict=True))
    return simple_case(name, ROWSUM, sizes, [x], x.sum(-1))


PAD = """\
kernel widen(X: f32[rows, columns]) -> (Y: f32[rows, width]) {
  Y[i, j] = pad(X[i, j - LEFT], 0)
}
"""


def pad(name: Name) -> Case:
    """pad-ROWSxCOLUMNSxWIDTH, with l3 for three of the zeros on the left; open"""
    rows, columns, width = name.shape
    x, left = name.random(rows, columns), name.number("l", 0)
    sizes = {"rows": rows, "columns": columns, "width": width}
    expected = np.pad(x, [(0, 0), (left, width - columns - left)])
    return simple_case(name, PAD.replace("LEFT", str(left)), sizes, [x], expected)


FAMILIES = {
    build.__name__: build
    for build in (gemm, conv, softmax, layernorm, attention, blur, unsharp, rowsum, pad)
}
