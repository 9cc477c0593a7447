"""Kernels in which an element needs the one before it."""

from typing import Any

from ..draw import Draw, Drawing, own, positive
from ..tensors import Statement, Tensor
from ..terms import Term, axis, combine


def series(d: Draw) -> str:
    """The letters of a tensor in which `t` is time."""
    letters = d.pick("t it it ti ti itj")
    d.share(d.elements() // 2 if letters != "t" else d.size(2**11, 2**18), letters, 6, 4)
    return letters


def recurrence(
    d: Draw, out: Tensor, start: Term, step: Term, depth: int = 1
) -> dict[str, list[Statement]]:
    """The first `depth` elements are `start`. The `for` is over time, or over the axes up to it."""
    first, rest = out.store(start, t=(0, depth)), (depth, d["t"])
    spellings = {"for time": [first, out.store(step, "t", t=rest)]}
    if outer := out.letters.partition("t")[0]:
        spellings["for rows and time"] = [first, out.store(step, outer + "t", t=rest)]
    return spellings


def earlier(x: Tensor, steps: int = 1) -> Term:
    return own(x, t=axis("t") - steps)


def scan(d: Draw) -> Drawing:
    operation, kind, letters = d.pick("sum sum max"), d.pick("f32 f32 f64 i32"), series(d)
    x, out = d.input("X", kind, letters), d.output("Out", kind, letters)

    def array(xp: Any, x: Any) -> Any:
        if operation == "sum":
            return xp.cumsum(x, letters.index("t"), dtype=x.dtype)
        if xp.__name__ == "numpy":
            return xp.maximum.accumulate(x, letters.index("t"))
        from jax import lax

        return lax.cummax(x, letters.index("t"))

    return Drawing(recurrence(d, out, own(x), combine(operation, [earlier(out), own(x)])), array)


def iir(d: Draw) -> Drawing:
    what, kind, letters = d.pick("smooth biquad gated"), d.pick("f32 f32 f64"), series(d)
    x, out = d.input("X", kind, letters), d.output("Out", kind, letters)
    if what == "smooth":
        return Drawing(recurrence(d, out, own(x), 0.9 * earlier(out) + 0.1 * own(x)))
    if what == "gated":
        gate = d.input("Gate", kind, letters, positive)
        return Drawing(recurrence(d, out, own(x), own(gate) * earlier(out) + own(x)))
    forward = 0.2 * own(x) + 0.4 * earlier(x) + 0.2 * earlier(x, 2)
    return Drawing(
        recurrence(d, out, own(x), forward + 1.2 * earlier(out) - 0.5 * earlier(out, 2), 2)
    )


KINDS = [scan, scan, iir]
