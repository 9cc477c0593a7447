"""Reductions of one tensor along any of its axes."""

from typing import Any

from ..draw import Draw, Drawing, own, positive
from ..terms import Term, call, dtype, square


def shape(d: Draw, most_reduced: int = 3) -> tuple[str, str, str]:
    """All the letters, the reduced ones and the kept ones. One axis in three cases is short."""
    letters = "ijkl"[: d.choice((2, 2, 2, 3, 3, 4))]
    chosen = d.sample(letters, d.randint(1, min(most_reduced, len(letters) - 1)))
    if d.random() < 1 / 3:
        short = d.choice((letters[-1], chosen[0]))
        d.set(**{short: d.choice((2, 3, 4, 5, 8, 10))})
        d.share(d.elements() / d.volume(short), letters.replace(short, ""))
    else:
        d.share(d.elements(), letters, 8 if len(letters) == 2 else 3)
    reduced = "".join(x for x in letters if x in chosen)
    d.tell(f"{reduced}.of.{letters}")
    return letters, reduced, "".join(x for x in letters if x not in chosen)


def places(letters: str, reduced: str) -> tuple[int, ...]:
    return tuple(map(letters.index, reduced))


def along(d: Draw) -> Drawing:
    operation, kind = d.pick("sum sum max min"), d.pick("f32 f32 f64 i32 u8")
    wide = "i32" if (operation, kind) == ("sum", "u8") else kind
    letters, reduced, kept = shape(d)
    x = d.input("X", kind, letters, positive if kind[0] == "f" else None)

    def fold(axes: str, body: Term, **extents: Term) -> Term:
        return d.fold(operation, axes, lambda *_: body.to(wide), **extents)

    bodies = {"one reduction": fold(reduced, own(x))}
    if wide != kind:
        bodies["cast first"] = fold(reduced, own(d.stage("Wide", letters, own(x).to(wide))))
    if len(reduced) > 1:
        bodies["nested"] = fold(reduced[0], fold(reduced[1:], own(x)))
    if len(reduced) > 1 and reduced in letters:
        flat = d.view(x, letters.replace(reduced, "r"), r=d.flat_extent(reduced))
        bodies["flattened"] = fold("r", own(flat), r=d.flat_extent(reduced))
    options = {"dtype": dtype(wide)} if operation == "sum" else {}
    return Drawing(
        d.output("Out", wide, kept).spellings(bodies),
        lambda xp, x: getattr(xp, operation)(x, axis=places(letters, reduced), **options),
    )


def whole(d: Draw) -> Drawing:
    """To a single number."""
    what, kind = d.pick("dot error largest"), d.pick("f32 f64")
    d.share(d.size(2**13, 2**20), "ij", 8)
    a, b = d.input("A", kind, "ij", positive), d.input("B", kind, "ij", positive)
    operation, count = "max" if what == "largest" else "sum", d["i"] * d["j"]

    def fold(axes: str, x: Term, y: Term, **extents: Term) -> Term:
        body = {"dot": x * y, "error": square(x - y), "largest": call("abs", x - y)}[what]
        return d.fold(operation, axes, lambda *_: body, **extents)

    bodies = {
        "one reduction": fold("ij", own(a), own(b)),
        "nested": d.fold(operation, "i", lambda _: fold("j", own(a), own(b))),
        "flattened": fold("r", *(own(d.view(x, "r", r=count)) for x in (a, b)), r=count),
    }

    def array(xp: Any, a: Any, b: Any) -> Any:
        if what == "dot":
            return xp.vdot(a, b)
        return xp.square(a - b).sum() if what == "error" else xp.abs(a - b).max()

    return Drawing(d.output("Out", kind, "").spellings(bodies), array)


def moments(d: Draw) -> Drawing:
    """The mean and the variance, from sums of the values and of their squares."""
    kind = d.pick("f32 f32 f64")
    letters, reduced, kept = shape(d)
    x, count = d.input("X", kind, letters), d.flat_extent(reduced).to(kind)
    mean, variance = d.output("Mean", kind, kept), d.output("Variance", kind, kept)
    share = 1 / count

    def total(body: Term) -> Term:
        return d.sum(reduced, lambda *_: body)

    first, second = own(x), own(x) * own(x)
    sums = {
        "factor outside": (share * total(first), share * total(second)),
        "factor inside": (total(share * first), total(share * second)),
    }
    spellings = {
        label: [mean.store(m), variance.store(squares - own(mean) * own(mean))]
        for label, (m, squares) in sums.items()
    }

    def array(xp: Any, x: Any) -> Any:
        m = x.mean(places(letters, reduced))
        return m, (x * x).mean(places(letters, reduced)) - m * m

    return Drawing(spellings, array)


def extremes(d: Draw) -> Drawing:
    kind = d.pick("f32 f32 i16 u8")
    letters, reduced, kept = shape(d)
    x, axes = d.input("X", kind, letters), places(letters, reduced)
    body = [
        d.output(name, kind, kept).store(d.fold(operation, reduced, lambda *_: own(x)))
        for name, operation in (("Low", "min"), ("High", "max"))
    ]
    return Drawing({"": body}, lambda xp, x: (x.min(axes), x.max(axes)))


def argmax(d: Draw) -> Drawing:
    kind = d.pick("f32 f32 f64 u8")
    letters, reduced, kept = shape(d, 1)
    x = d.input("X", kind, letters)
    body = d.output("Out", "i64", kept).store(d.fold("argmax", reduced, lambda _: own(x)))
    return Drawing({"": [body]}, lambda xp, x: x.argmax(letters.index(reduced)))


KINDS = [along, along, along, whole, moments, extremes, argmax]
