"""Maps that need reductions of their own input."""

from typing import Any

from ..draw import Draw, Drawing, broadcaster, own
from ..tensors import Tensor
from ..terms import Term, call, square
from .reductions import places, shape

EPSILON = 1e-5


def exponentials(d: Draw, is_logarithm: bool) -> Drawing:
    kind = d.pick("f32 f32 f64")
    letters, reduced, kept = shape(d, 1)
    x, along = d.input("X", kind, letters), letters.index(reduced)
    top = own(d.stage("Top", kept, d.fold("max", reduced, lambda _: own(x))))
    direct = call("exp", own(x) - top)

    def result(e: Term) -> Term:
        total = own(d.stage("Total", kept, d.sum(reduced, lambda _: e)))
        return top + call("log", total) if is_logarithm else e / total

    def array(xp: Any, x: Any) -> Any:
        top = x.max(along, keepdims=True)
        e = xp.exp(x - top)
        total = e.sum(along, keepdims=True)
        return (top + xp.log(total)).squeeze(along) if is_logarithm else e / total

    bodies = {"direct": result(direct), "exp first": result(own(d.stage("E", letters, direct)))}
    out = d.output("Out", kind, kept if is_logarithm else letters)
    return Drawing(out.spellings(bodies), array)


def softmax(d: Draw) -> Drawing:
    return exponentials(d, False)


def logsumexp(d: Draw) -> Drawing:
    return exponentials(d, True)


def normalised(d: Draw, letters: str, reduced: str, scaled: str, is_centred: bool) -> Drawing:
    """Over the `reduced` axes, with a gain for each value of the `scaled` ones."""
    kind = d.pick("f32 f32 f32 f64")
    x, gain = d.input("X", kind, letters), d.input("Gain", kind, scaled)
    out = d.output("Out", kind, letters)
    kept, count = "".join(a for a in letters if a not in reduced), d.flat_extent(reduced)

    def result(x: Tensor, axes: str, is_stored: bool = False, **extents: Term) -> Term:
        def mean(body: Term) -> Term:
            return d.sum(axes, lambda *_: body, **extents) / count.to(kind)

        centred = own(x) - own(d.stage("Mean", kept, mean(own(x)))) if is_centred else own(x)
        if is_stored:
            centred = own(d.stage("Centred", letters, centred))
        scale = d.stage("Scale", kept, call("rsqrt", mean(square(centred)) + EPSILON))
        return centred * own(scale) * own(gain)

    spellings = out.spellings({"direct": result(x, reduced)})
    if is_centred:
        spellings["centred first"] = [out.store(result(x, reduced, True))]
    if "hw" in letters:
        flat, area = letters.replace("hw", "r"), d["h"] * d["w"]
        value = result(d.view(x, flat, r=area), reduced.replace("hw", "r"), r=area)
        spellings["flattened"] = [d.view(out, flat, r=area).store(value)]
    axes, spread = places(letters, reduced), broadcaster(scaled, letters)

    def array(xp: Any, x: Any, gain: Any) -> Any:
        x = x - x.mean(axes, keepdims=True) if is_centred else x
        return x * (1 / xp.sqrt((x * x).mean(axes, keepdims=True) + EPSILON)) * gain[spread]

    return Drawing(spellings, array)


def rows(d: Draw) -> None:
    d.set(k=d.choice((16, 48, 64, 100, 384, 768, 1024, 4096)))
    d.set(i=max(1, d.elements() // d.volume("k")))


def layer(d: Draw) -> Drawing:
    rows(d)
    return normalised(d, "ik", "k", "k", True)


def rms(d: Draw) -> Drawing:
    rows(d)
    return normalised(d, "ik", "k", "k", False)


def batch(d: Draw) -> Drawing:
    d.set(n=d.choice((2, 4, 8)), c=d.choice((3, 16, 24, 64, 128)))
    d.share(d.elements() / d.volume("nc"), "hw", 1.2)
    return normalised(d, d.pick("nchw nhwc"), "nhw", "c", True)


def group(d: Draw) -> Drawing:
    d.set(n=d.choice((1, 2, 4)), g=d.choice((8, 32)), c=d.choice((2, 4, 10, 16)))
    d.share(d.elements() / d.volume("ngc"), "hw", 1.2)
    letters = d.pick("ngchw nhwgc")
    return normalised(d, letters, "chw" if letters == "ngchw" else "hwc", "gc", True)


KINDS = [softmax, softmax, logsumexp, layer, rms, batch, group]
