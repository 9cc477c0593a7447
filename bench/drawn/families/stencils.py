"""Windows that slide over arrays."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..draw import Draw, Drawing, own
from ..tensors import Tensor
from ..terms import Term, Value, axis, combine

PAD_MODES = {"pad": "constant", "clamp": "edge", "reflect": "reflect", "wrap": "wrap"}


class Grid:
    """An array of 1 to 3 dimensions. With the border `valid`, a window's result is smaller."""

    def __init__(self, d: Draw, rank: int, volume: int) -> None:
        self.d, self.letters, self.taps = d, "ijk"[:rank], "rst"[:rank]
        d.tell(f"{rank}d")
        self.kind, self.border = d.pick("f32 f32 f64"), d.pick("valid valid pad clamp reflect wrap")
        d.share(volume, self.letters, 1.6, 8)

    def extents(self, radius: int) -> dict[str, Term]:
        """Of the input of a window with this radius."""
        return {x: self.d[x] + 2 * radius * (self.border == "valid") for x in self.letters}

    def read(self, x: Tensor, radius: int, taps: tuple[Value, ...]) -> Term:
        shift = 0 if self.border == "valid" else radius
        indices = (axis(a) + (tap - shift) for a, tap in zip(self.letters, taps, strict=True))
        return x.at(self.border, *indices)

    def windows(self, xp: Any, x: Any, radius: int, points: list[tuple[int, ...]]) -> Iterator[Any]:
        if self.border != "valid":
            x = xp.pad(x, radius, PAD_MODES[self.border])
        for point in points:
            ends = zip(point, x.shape, strict=True)
            yield x[tuple(slice(tap, tap + extent - 2 * radius) for tap, extent in ends)]


def added(arrays: Iterator[Any]) -> Any:
    return sum(arrays, next(arrays))


def dense(d: Draw) -> Drawing:
    rank = d.choice((1, 2, 2, 2, 3))
    radius = d.choice({1: (1, 2, 4), 2: (1, 1, 2, 3), 3: (1,)}[rank])
    side = 2 * radius + 1
    d.tell(f"taps{side}")
    grid = Grid(d, rank, min(d.elements(), 2 * 10**7 // side**rank))
    d.fix(**dict.fromkeys(grid.taps, side))
    x = d.input("X", grid.kind, grid.letters, **grid.extents(radius))
    weight = d.input("Weight", grid.kind, grid.taps)

    def body(*taps: Value) -> Term:
        return weight[taps] * grid.read(x, radius, taps)

    bodies = {label: fold("sum", grid.taps, body) for label, fold in d.folds(27, grid.taps).items()}
    if rank > 1:
        bodies["nested"] = d.sum("r", lambda r: d.sum(grid.taps[1:], lambda *rest: body(r, *rest)))
    points = list(itertools.product(range(side), repeat=rank))

    def array(xp: Any, x: Any, weight: Any) -> Any:
        windows = grid.windows(xp, x, radius, points)
        return added(weight[point] * y for point, y in zip(points, windows, strict=True))

    spellings = d.output("Out", grid.kind, grid.letters).spellings(bodies)
    return Drawing(spellings, array, operations=2 * d.volume(grid.letters + grid.taps))


def star(d: Draw) -> Drawing:
    """A chain of steps of diffusion."""
    rank, steps = d.choice((1, 2, 2, 3)), d.choice((1, 2, 2, 3, 4))
    d.tell(f"steps{steps}")
    grid = Grid(d, rank, d.elements() // steps)
    x = d.input("X", grid.kind, grid.letters, **grid.extents(steps))
    centre, share = (1,) * rank, 0.25 / rank
    sides = [(*centre[:a], side, *centre[a + 1 :]) for a in range(rank) for side in (0, 2)]

    def chain(is_factored: bool) -> Term:
        def step(x: Tensor) -> Term:
            around = [grid.read(x, 1, side) for side in sides]
            parts = [share * combine("sum", around)] if is_factored else [share * y for y in around]
            return combine("sum", [0.5 * grid.read(x, 1, centre), *parts])

        value = step(x)
        for left in range(steps - 1, 0, -1):
            value = step(d.stage(f"U{steps - left}", grid.letters, value, **grid.extents(left)))
        return value

    def array(xp: Any, x: Any) -> Any:
        for _ in range(steps):
            windows = grid.windows(xp, x, 1, [centre, *sides])
            x = 0.5 * next(windows) + share * added(windows)
        return x

    bodies = {"factor outside": chain(True), "factor inside": chain(False)}
    return Drawing(d.output("Out", grid.kind, grid.letters).spellings(bodies), array)


def fir(d: Draw) -> Drawing:
    kind, taps = d.pick("f32 f32 f64 i16"), d.choice((8, 16, 31, 64, 127))
    d.tell(f"taps{taps}")
    d.set(i=d.size(2e5, 4e7) // taps, r=taps)
    x, weight = d.input("X", kind, "i", i=d["i"] + d["r"] - 1), d.input("Weight", kind, "r")
    out, i = d.output("Out", kind, "i"), axis("i")
    if kind != "i16":
        body = out.store(d.sum("r", lambda r: x[i + r] * weight[r]))
        return Drawing(
            {"": [body]}, lambda xp, x, w: xp.correlate(x, w), operations=2 * d.volume("ir")
        )

    def filtered(x: Tensor) -> Term:
        total = d.sum("r", lambda r: x[i + r].to("i32") * weight[r].to("i32"))
        return (total >> 8).saturated("i16")

    def array(xp: Any, x: Any, w: Any) -> Any:
        wide = np.float64  # exact, and the type that both libraries have fast loops for
        total = xp.correlate(x.astype(wide), w.astype(wide)).astype("i4")
        return xp.clip(total >> 8, -32768, 32767).astype("i2")

    wide = d.stage("Wide", "i", own(x).to("i32"), **x.extents)
    return Drawing(
        out.spellings({"casts in place": filtered(x), "cast first": filtered(wide)}), array
    )


def pool(d: Draw) -> Drawing:
    what, letters = d.pick("max max mean"), d.pick("chw hwc")
    kind = d.pick("f32 f32 u8" if what == "max" else "f32")
    side, stride = d.choice(((2, 2), (3, 2), (3, 1)))
    d.tell(f"window{side}by{stride}")
    d.fix(r=side, s=side)
    d.set(c=d.choice((3, 16, 32, 64, 96)))
    d.share(d.elements() / d.volume("c") / stride**2, "hw", 1.2)
    larger = {a: stride * d[a] + (side - stride) for a in "hw"}
    x, operation = d.input("X", kind, letters, **larger), "max" if what == "max" else "sum"

    def body(r: Value, s: Value) -> Term:
        return own(x, h=stride * axis("h") + r, w=stride * axis("w") + s)

    bodies = {label: fold(operation, "rs", body) for label, fold in d.folds(9, "rs").items()}
    bodies["nested"] = d.fold(
        operation, "r", lambda r: d.fold(operation, "s", lambda s: body(r, s))
    )
    if what == "mean":
        bodies = {label: value * (1 / side**2) for label, value in bodies.items()}

    def array(xp: Any, x: Any) -> Any:
        result = None
        for r, s in itertools.product(range(side), repeat=2):
            cuts = {a: slice(at, at + stride * int(d[a]), stride) for a, at in (("h", r), ("w", s))}
            y = x[tuple(cuts.get(a, slice(None)) for a in letters)]
            result = y if result is None else (xp.maximum if what == "max" else xp.add)(result, y)
        return result if what == "max" else xp.multiply(result, 1 / side**2)

    return Drawing(d.output("Out", kind, letters).spellings(bodies), array)


KINDS = [dense, dense, star, star, fir, pool]
