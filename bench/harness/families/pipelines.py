"""The families whose kernel has one text for all shapes, such as softmax and the blur."""

import re

import numpy as np

from ..case import Array, Case, Name, Problem, with_sizes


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
    build.__name__: build for build in (softmax, layernorm, attention, blur, unsharp, rowsum, pad)
}
