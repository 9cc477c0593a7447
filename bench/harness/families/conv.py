"""The family of convolutions. Their sizes have the names that peers/peer.h lists."""

import numpy as np

from ..case import Array, Case, Name, Problem, with_sizes
from .movement import stored


def conv_text(layout: str, sizes: dict[str, int]) -> str:
    def place(output: str, tap: str) -> str:
        index = output + (f" * {sizes['stride']}" if sizes["stride"] > 1 else "")
        index += f" + {tap}" + (f" * {sizes['dilation']}" if sizes["dilation"] > 1 else "")
        return index + (f" - {sizes['pad']}" if sizes["pad"] else "")

    def ordered(n: str, h: str, w: str, c: str) -> str:
        return ", ".join([n, h, w, c] if layout == "nhwc" else [n, c, h, w])

    inputs, outputs, r = sizes["C"] // sizes["groups"], sizes["K"] // sizes["groups"], sizes["R"]
    is_depthwise = inputs == outputs == 1
    channel = "c" if sizes["groups"] == 1 else f"k / {outputs} * {inputs} + c"
    read = f"X[{ordered('n', place('p', 'r'), place('q', 's'), 'k' if is_depthwise else channel)}]"
    read = f"pad({read}, 0)" if sizes["pad"] else read
    depth, c, over = ("", "", "") if is_depthwise else (f"{inputs}, ", "c, ", f", c in {inputs}")
    p, q = (f"({x} - 1) / {sizes['stride']} + 1" if sizes["stride"] > 1 else x for x in "HW")
    blocks = " layout(NCHW -> NCHW16c)" if layout == "nchw16c" else ""
    return f"""\
kernel conv(X: f32[{ordered("N", "H", "W", str(sizes["C"]))}]{blocks},
            F: const f32[{r}, {r}, {depth}{sizes["K"]}], bias: const f32[{sizes["K"]}])
    -> (Y: f32[{ordered("N", p, q, str(sizes["K"]))}]{blocks}) {{
  Y[{ordered("n", "p", "q", "k")}] = sum({read} * F[r, s, {c}k]
                      for r in {r}, s in {r}{over}) + bias[k]
}}
"""


def convolve(x: Array, weights: Array, sizes: dict[str, int]) -> Array:
    """Of an NHWC image with HWIO weights, as a matrix product for each tap."""
    edge, groups, stride = (sizes["pad"], sizes["pad"]), sizes["groups"], sizes["stride"]
    padded = np.pad(x, [(0, 0), edge, edge, (0, 0)])
    result = np.zeros(
        (groups, sizes["N"] * sizes["P"] * sizes["Q"], sizes["K"] // groups), np.float32
    )
    for r, s in np.ndindex(sizes["R"], sizes["R"]):
        shifted = padded[:, r * sizes["dilation"] :: stride, s * sizes["dilation"] :: stride]
        pixels = shifted[:, : sizes["P"], : sizes["Q"]].reshape(-1, groups, sizes["C"] // groups)
        taps = weights[r, s].reshape(sizes["C"] // groups, groups, -1)
        result += pixels.swapaxes(0, 1) @ taps.swapaxes(0, 1)
    return result.swapaxes(0, 1).reshape(sizes["N"], sizes["P"], sizes["Q"], sizes["K"])


def conv(name: Name) -> Case:
    """conv-nhwc|nchw|nchw16c-NxHxWxCxK, with r3 (odd), s2, d2 (dilation), g8, dw; noconst, open"""
    layout = name.choice("nhwc", "nchw", "nchw16c")
    n, h, w, c, k = name.shape
    r, stride, dilation = name.number("r", 3), name.number("s", 1), name.number("d", 1)
    groups = c if "dw" in name else name.number("g", 1)
    sizes = {"N": n, "H": h, "W": w, "C": c, "K": k, "R": r, "groups": groups}
    sizes |= {"P": (h - 1) // stride + 1, "Q": (w - 1) // stride + 1}
    sizes |= {"stride": stride, "dilation": dilation, "pad": r // 2 * dilation}
    sizes |= {"is_nchw": layout == "nchw", "is_blocked": layout == "nchw16c"}
    image, weights, bias = (
        name.random(n, h, w, c),
        name.random(r, r, c // groups, k),
        name.random(k),
    )
    storage = {"nhwc": "NHWC", "nchw": "NCHW", "nchw16c": "NCHW16c"}[layout]
    expected = stored(convolve(image, weights, sizes) + bias, "NHWC", storage)
    x, y = name.place(stored(image, "NHWC", storage)), name.empty(expected.shape, np.float32)
    text, open_sizes = with_sizes(name, conv_text(layout, sizes), {"N": n, "H": h, "W": w})
    text = text.replace("const ", "") if "noconst" in name else text
    problem = Problem("conv", "f32", sizes, [x, weights, bias, y])
    operations = 2 * n * sizes["P"] * sizes["Q"] * weights.size
    return Case(text, [x, weights, bias, y], expected, [problem], open_sizes, operations=operations)


FAMILIES = {"conv": conv}
