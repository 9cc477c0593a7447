"""Kernels in which each result comes from a few elements: gathers, moves and elementwise chains."""

import itertools
from typing import Any

from ..draw import Draw, Drawing, below, own, positive
from ..tensors import Tensor
from ..terms import Term, axis, call, inside, select, term
from .stencils import PAD_MODES


def position(indices: Tensor, extent: Term) -> Term:
    return inside("clamp", own(indices).to("i64"), extent)


def embedding(d: Draw) -> Drawing:
    is_bag = d.pick("rows bags") == "bags"
    d.set(k=d.choice((8, 16, 50, 64, 128, 384)), b=d.choice((4, 10, 32)) if is_bag else 1)
    d.set(v=max(16, d.elements() // d.volume("k")), i=max(4, d.elements() // d.volume("kb")))
    table = d.input("Table", "f32", "vk")
    ids = d.input("Ids", d.pick("i32 i64"), "ib" if is_bag else "i", below(d.volume("v")))
    row, out = own(table, v=position(ids, d["v"])), d.output("Out", "f32", "ik")
    if not is_bag:
        return Drawing({"": [out.store(row)]}, lambda xp, table, ids: xp.take(table, ids, 0))
    rows = d.stage("Rows", "ibk", row)
    bodies = {"direct": d.sum("b", lambda _: row), "rows first": d.sum("b", lambda _: own(rows))}
    return Drawing(out.spellings(bodies), lambda xp, table, ids: xp.take(table, ids, 0).sum(1))


def take(d: Draw) -> Drawing:
    """Along an axis, with an index for each element or one list for all."""
    kind, along, is_shared = d.pick("f32 f32 f64 u8"), d.choice("ijj"), d.pick("each all") == "all"
    d.tell(f"axis{'ij'.index(along)}")
    d.share(d.elements() // 2, "ij", 4)
    x = d.input("X", kind, "ij")
    ids = d.input("Ids", "i32", along if is_shared else "ij", below(d.volume(along)))
    body = d.output("Out", kind, "ij").store(own(x, **{along: position(ids, d[along])}))
    function = "take" if is_shared else "take_along_axis"
    return Drawing(
        {"": [body]}, lambda xp, x, ids: getattr(xp, function)(x, ids, "ij".index(along))
    )


def array_shape(d: Draw, volume: int) -> tuple[str, str, str]:
    """The type, the letters, and one of them to work along."""
    kind, letters = d.pick("f32 f32 f64 i16 u8"), d.choice(("ij", "ij", "ijk"))
    along = d.choice(letters + letters[-1])
    d.tell(f"{along}.of.{letters}")
    d.share(volume, letters, least=6)
    return kind, letters, along


def concatenate(d: Draw) -> Drawing:
    count = d.choice((2, 2, 3, 4, 8))
    d.tell(f"parts{count}")
    kind, letters, along = array_shape(d, d.elements() // count)
    lengths, at = "abcdefgh"[:count], axis(along)
    d.set(**{x: d.size(d.volume(along) / 2, d.volume(along) * 1.5) for x in lengths})
    parts = [d.input(f"X{i}", kind, letters, **{along: d[x]}) for i, x in enumerate(lengths)]
    ends = list(itertools.accumulate((d[x] for x in lengths), initial=term(0)))
    reads = [own(x, **{along: at - start}) for x, start in zip(parts, ends, strict=False)]
    out, chosen = d.output("Out", kind, letters, **{along: ends[-1]}), reads[-1]
    for read, end in reversed(list(zip(reads[:-1], ends[1:], strict=False))):
        chosen = select(at < end, read, chosen)
    ranges = zip(reads, itertools.pairwise(ends), strict=True)
    spellings = {
        "select": [out.store(chosen)],
        "ranges": [out.store(read, "", **{along: bounds}) for read, bounds in ranges],
    }
    return Drawing(spellings, lambda xp, *parts: xp.concatenate(parts, letters.index(along)))


def padding(d: Draw) -> Drawing:
    kind, border = d.pick("f32 f32 u8"), d.pick("pad pad clamp reflect wrap")
    letters, margin = d.pick("chw hwc"), d.choice((1, 2, 3, 4))
    d.set(c=d.choice((1, 3, 16, 64)))
    d.share(d.elements() / d.volume("c"), "hw", 1.5, 8)
    x = d.input("X", kind, f"hwc>{letters}")
    out = d.output("Out", kind, f"hwc>{letters}", h=d["h"] + 2 * margin, w=d["w"] + 2 * margin)
    body = out.store(x.at(border, axis("h") - margin, axis("w") - margin, axis("c")))
    widths = [(0, 0) if a == "c" else (margin, margin) for a in letters]
    return Drawing({"": [body]}, lambda xp, x: xp.pad(x, widths, PAD_MODES[border]))


def roll(d: Draw) -> Drawing:
    kind, letters, along = array_shape(d, d.elements())
    x, out = d.input("X", kind, letters), d.output("Out", kind, letters)
    shift, at, extent = d.randint(1, d.volume(along) // 2), axis(along), d[along]
    start, rest = own(x, **{along: at + extent - shift}), own(x, **{along: at - shift})
    spellings = out.spellings(
        {
            "remainder": own(x, **{along: inside("wrap", at - shift, extent)}),
            "select": select(at < shift, start, rest),
        }
    )
    spellings["ranges"] = [
        out.store(start, "", **{along: (0, shift)}),
        out.store(rest, "", **{along: (shift, extent)}),
    ]
    return Drawing(spellings, lambda xp, x: xp.roll(x, shift, letters.index(along)))


def flip(d: Draw) -> Drawing:
    kind, letters, along = array_shape(d, d.elements())
    value = own(d.input("X", kind, letters), **{along: d[along] - 1 - axis(along)})
    body = d.output("Out", kind, letters).store(value)
    return Drawing({"": [body]}, lambda xp, x: xp.flip(x, letters.index(along)))


def permute(d: Draw) -> Drawing:
    """One operand of a map is in another order."""
    kind, letters = d.pick("f32 f32 f64"), "ijkl"[: d.choice((2, 2, 3, 4))]
    order = d.tell(d.choice(["".join(x) for x in itertools.permutations(letters)][1:]))
    d.share(d.elements() // 2, letters, 2)
    a, b = d.input("A", kind, order), d.input("B", kind, letters)
    moved = d.stage("Moved", letters, own(a))
    bodies = {"direct": 1.5 * own(a) + own(b), "moved first": 1.5 * own(moved) + own(b)}
    return Drawing(
        d.output("Out", kind, letters).spellings(bodies),
        lambda xp, a, b: 1.5 * a.transpose([order.index(x) for x in letters]) + b,
    )


def to_planes(d: Draw) -> Drawing:
    """An interleaved image becomes a network's input."""
    d.set(c=d.choice((3, 3, 4)))
    d.share(d.elements() / d.volume("c"), "hw", 1.4)
    x, mean, scale = (
        d.input("X", "u8", "hwc"),
        d.input("Mean", "f32", "c"),
        d.input("Scale", "f32", "c"),
    )
    out, area = d.output("Out", "f32", "chw"), d["h"] * d["w"]

    def value(x: Tensor) -> Term:
        return (own(x).to("f32") - own(mean)) * own(scale)

    wide = d.stage("Wide", "hwc", own(x).to("f32"))
    spellings = out.spellings({"cast in place": value(x), "cast first": value(wide)})
    spellings["flattened"] = [d.view(out, "cr", r=area).store(value(d.view(x, "rc", r=area)))]
    return Drawing(
        spellings,
        lambda xp, x, mean, scale: (
            (x.transpose(2, 0, 1).copy() - mean[:, None, None]) * scale[:, None, None]
        ),
    )


class OnTerms:
    """Stands for `numpy` in a step of a chain."""

    def __getattr__(self, function: str) -> Any:
        name = {"maximum": "max", "clip": "clamp"}.get(function, function)
        return select if function == "where" else lambda *values: call(name, *values)


STEPS: dict[str, Any] = {
    "add": lambda xp, x, y: x + y,
    "scale": lambda xp, x, y: x * y,
    "divide": lambda xp, x, y: x / y,
    "relu": lambda xp, x, y: xp.maximum(x - y, -0.5),
    "clip": lambda xp, x, y: xp.clip(x * y, -0.5, 0.5),
    "leaky": lambda xp, x, y: xp.where(x > 0, x, x * y),
    "hypot": lambda xp, x, y: xp.sqrt(x * x + y * y),
    "silu": lambda xp, x, y: x * y / (1 + xp.exp(-1 * x)),
    "tanh": lambda xp, x, y: xp.tanh(x) + y,
}


def elementwise(d: Draw) -> Drawing:
    """Each step takes a further operand, which is broadcast along some axes."""
    kind, letters = d.pick("f32 f32 f64"), d.choice(("ij", "ijk"))
    steps = d.sample(list(STEPS), d.randint(2, 4))
    d.tell(".".join(steps))
    d.set(**{letters[-1]: d.choice((3, 4, 10, 64, 100, 256, 1000))})
    d.share(d.elements() / 2 / d.volume(letters[-1]), letters[:-1])
    x = d.input("X", kind, letters)
    kept = ["".join(a for a in letters if d.random() < 0.5) or letters[-1] for _ in steps]
    operands = [d.input(f"Y{i}", kind, axes, positive) for i, axes in enumerate(kept)]

    def chain(is_stored: bool) -> Term:
        value = own(x)
        for i, (step, y) in enumerate(zip(steps, operands, strict=True)):
            if i:
                value = own(d.stage(f"T{i}", letters, value)) if is_stored else value.named(f"t{i}")
            value = STEPS[step](OnTerms(), value, own(y))
        return value

    def array(xp: Any, x: Any, *operands: Any) -> Any:
        for step, y, axes in zip(steps, operands, kept, strict=True):
            x = STEPS[step](xp, x, y[tuple(slice(None) if a in axes else None for a in letters)])
        return x

    bodies = {"one statement": chain(False), "temporaries": chain(True)}
    return Drawing(d.output("Out", kind, letters).spellings(bodies), array)


GATHERS = [embedding, take]
MOVES = [concatenate, padding, roll, flip]
CHAINS = [permute, permute, to_planes, elementwise, elementwise]
