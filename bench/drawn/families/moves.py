"""Kernels that only copy: each result is one element of an input."""

import itertools

from ..draw import Draw, Drawing, own
from ..terms import axis, inside, select, term
from .stencils import PAD_MODES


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


KINDS = [concatenate, padding, roll, flip]
