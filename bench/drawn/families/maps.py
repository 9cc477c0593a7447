"""Elementwise kernels, whose operands may be broadcast or in another order."""

import itertools
from typing import Any

from ..draw import Draw, Drawing, broadcaster, own, positive
from ..tensors import Tensor
from ..terms import Term, call, select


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
            x = STEPS[step](xp, x, y[broadcaster(axes, letters)])
        return x

    bodies = {"one statement": chain(False), "temporaries": chain(True)}
    return Drawing(d.output("Out", kind, letters).spellings(bodies), array)


KINDS = [permute, permute, to_planes, elementwise, elementwise]
