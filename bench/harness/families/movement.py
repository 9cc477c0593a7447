"""The families of cases that only move data. Each is a change from one layout to another."""

import math
import re
from typing import NamedTuple

import numpy as np

from ..case import Array, Case, Name, Problem, with_sizes

TYPES = {"f32": np.float32, "f64": np.float64, "f16": np.float16, "u8": np.uint8}


def parts(layout: str) -> list[str]:
    return re.findall(r"[A-Z]|\d+[a-z]", layout)


def blocks(layout: str) -> dict[str, int]:
    return {part[-1].upper(): int(part[:-1]) for part in parts(layout) if len(part) > 1}


def stored(values: Array, dimensions: str, layout: str) -> Array:
    """The values in a layout that has at most one block for each dimension."""
    block = [blocks(layout).get(letter, 1) for letter in dimensions]
    padding = [(0, -extent % size) for extent, size in zip(values.shape, block, strict=True)]
    padded = np.pad(values, padding) if any(after for _, after in padding) else values
    split = padded.reshape(
        [
            x
            for extent, size in zip(padded.shape, block, strict=True)
            for x in (extent // size, size)
        ]
    )
    order = [2 * dimensions.index(part[-1].upper()) + (len(part) > 1) for part in parts(layout)]
    unused = [axis for axis in range(split.ndim) if axis not in order]
    shape = [split.shape[axis] for axis in order]
    return np.ascontiguousarray(split.transpose(order + unused)).reshape(shape)


class Loop(NamedTuple):
    extent: int
    source: int  # stride
    destination: int


def strides(extents: dict[str, int], layout: str) -> dict[str, int]:
    """The stride of each dimension's outer part and, in lower case, of its block."""
    result, stride = {}, 1
    for part in reversed(parts(layout)):
        result[part[-1]] = stride
        size = blocks(layout).get(part[-1].upper(), 1)
        stride *= size if len(part) > 1 else extents[part] // size
    return result


def loops(extents: dict[str, int], source: str, destination: str) -> list[Loop]:
    """The move as loops in the destination's order, with contiguous ones merged."""
    found = []
    for letter, extent in extents.items():
        size = (blocks(source) | blocks(destination)).get(letter, 1)
        sides = strides(extents, source), strides(extents, destination)
        inner = [side.get(letter.lower(), side[letter]) for side in sides]
        outer = [side[letter] * (1 if letter.lower() in side else size) for side in sides]
        found += [Loop(extent // size, *outer), Loop(size, *inner)]
    merged: list[Loop] = []
    for loop in sorted((x for x in found if x.extent > 1), key=lambda x: -x.destination):
        if merged and merged[-1].source == loop.extent * loop.source:
            loop = loop._replace(extent=loop.extent * merged.pop().extent)
        merged.append(loop)
    return merged


def as_permutation(nest: list[Loop], x: Array, y: Array) -> Problem:
    columns = [np.array(column, np.int64) for column in zip(*nest, strict=True)]
    return Problem("permute", "", {"rank": len(nest), "bytes": x.itemsize}, [x, *columns, y])


def as_planes(nest: list[Loop], x: Array, y: Array, threads: int) -> Problem:
    """For libraries that only copy or transpose a matrix: the other loops go around the call."""
    columns = next(loop for loop in nest if loop.source == 1)
    others = [loop for loop in nest if loop is not columns] or [Loop(1, x.size, x.size)]
    rows = others.pop()
    if not others and rows.extent % threads == 0:
        band = rows.extent // threads
        others = [Loop(threads, band * rows.source, band * rows.destination)]
        rows = rows._replace(extent=band)
    offsets = np.zeros((2, 1), np.int64)
    for loop in others:
        steps = np.outer([loop.source, loop.destination], np.arange(loop.extent))
        offsets = (offsets[:, :, None] + steps[:, None, :]).reshape(2, -1)
    is_transposed = columns.destination != 1
    sizes = {"count": offsets.shape[1], "rows": rows.extent, "columns": columns.extent}
    sizes |= {"from_stride": rows.source, "transposed": is_transposed, "bytes": x.itemsize}
    sizes |= {"to_stride": (columns if is_transposed else rows).destination}
    return Problem("planes", "", sizes, [x, offsets[0], offsets[1], y])


def as_panels(extents: dict[str, int], destination: str, x: Array, y: Array) -> Problem:
    across, along = destination[0], destination[1]
    source = strides(extents, "".join(extents))
    sizes = {"across": extents[across], "along": extents[along], "bytes": x.itemsize}
    sizes |= {"across_stride": source[across], "along_stride": source[along]}
    return Problem("panels", "", sizes | {"width": blocks(destination)[across]}, [x, y])


def move_text(kind: str, dimensions: str, source: str, destination: str) -> str:
    """Without blocks, the order of the indices says it all."""
    if blocks(source + destination):
        orders = [dimensions, dimensions]
        notes = [f" layout({dimensions} -> {x})" * (x != dimensions) for x in (source, destination)]
    else:
        orders, notes = [source, destination], ["", ""]
    x, y = (", ".join(order) for order in orders)
    return (
        f"kernel move(X: {kind}[{x}]{notes[0]}) -> (Y: {kind}[{y}]{notes[1]}) {{\n"
        f"  Y[{y.lower()}] = X[{x.lower()}]\n}}\n"
    )


def move(name: Name, dimensions: str, source: str, destination: str) -> Case:
    kind = name.choice(*TYPES)
    # Normal numbers in every float type, since some libraries move them as floats.
    if kind in ("u8", "f16"):
        low, high, bits = (1, 255, "u1") if kind == "u8" else (0x3000, 0x7000, "u2")
        values = name.generator.integers(low, high, name.shape, np.dtype(bits))
    else:
        values = name.random(*name.shape, dtype=TYPES[kind], low=0.5)
    x, expected = (
        name.place(stored(values, dimensions, source)),
        stored(values, dimensions, destination),
    )
    y = name.empty(expected.shape, expected.dtype)
    extents = dict(zip(dimensions, name.shape, strict=True))
    problems = []
    if x.size == y.size == math.prod(name.shape):
        nest = loops(extents, source, destination)
        problems += [as_permutation(nest, x, y)]
        problems += [as_planes(nest, x, y, name.threads)]
    if len(dimensions) == 2 and blocks(destination):
        problems += [as_panels(extents, destination, x, y)]
    text, open_sizes = with_sizes(name, move_text(kind, dimensions, source, destination), extents)
    return Case(text, [x, y], expected, problems, open_sizes, tolerance=0)


def transpose(name: Name) -> Case:
    """transpose-u8|f16|f32|f64-MxN, with open and malloc, as all those below"""
    return move(name, "MN", "MN", "NM")


def permute(name: Name) -> Case:
    """permute-TYPE-AxBxC-o201, which gives the dimensions' new order"""
    dimensions = "ABCDEFGH"[: len(name.shape)]
    order = "".join(dimensions[int(digit)] for digit in name.digits("o", ""))
    if sorted(order) != list(dimensions):
        raise ValueError("the order must name each dimension once")
    return move(name, dimensions, dimensions, order)


def convert(name: Name) -> Case:
    """convert-TYPE-NCHW-NHWC-NxCxHxW, or -HWC-CHW-CxHxW"""
    source, destination = (word for word in name.words if word[0].isupper())
    return move(name, "NCHW"[-len(name.shape) :], source, destination)


def pack1xw(name: Name) -> Case:
    """pack1xw-TYPE-KxN, with w64 for panels that are not 16 bytes wide"""
    width = name.number("w", 16 // np.dtype(TYPES[name.choice(*TYPES)]).itemsize)
    return move(name, "KN", "KN", f"NK{width}n")


def interleave(name: Name) -> Case:
    """interleave-TYPE-MxK"""
    return move(name, "MK", "MK", "MK4m")


FAMILIES = {build.__name__: build for build in (transpose, permute, convert, pack1xw, interleave)}
