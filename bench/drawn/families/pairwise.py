"""Kernels over all pairs of two sets of points."""

from typing import Any

from ..draw import Draw, Drawing, coarse, own, positive
from ..tensors import Tensor
from ..terms import Term, axis, call, square


def points(d: Draw, kind: str, depths: tuple[int, ...], count: int = 0) -> tuple[Tensor, Tensor]:
    """`i` runs over the first set, `j` over the `count` of the second, and `k` over coordinates."""
    d.set(k=d.choice(depths))
    pairs = min(d.size(1e5, 2e7) // d.volume("k"), 2**21) + 256
    if count:
        d.set(i=max(16, pairs // count), j=count)
    else:
        d.share(pairs, "ij")
    return d.input("A", kind, "ik", coarse), d.input("B", kind, "jk", coarse)


def squared_distance(d: Draw, a: Tensor, b: Tensor) -> Term:
    return d.sum("k", lambda _: square(own(a) - own(b)))


def squared_distances(a: Any, b: Any) -> Any:
    """Through a matrix product, as array libraries are used."""
    return (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * (a @ b.T)


def cdist(d: Draw) -> Drawing:
    kind, metric = d.pick("f32 f32 f64"), d.pick("euclidean euclidean manhattan chebyshev")
    a, b = points(d, kind, (3, 8, 16, 50, 64, 128))
    out = d.output("Out", kind, "ij")
    differences = d.stage("D", "ijk", own(a) - own(b))
    operation = "max" if metric == "chebyshev" else "sum"

    def distance(x: Term) -> Term:
        if metric == "euclidean":
            return call("sqrt", d.sum("k", lambda _: square(x)))
        return d.fold(operation, "k", lambda _: call("abs", x))

    def array(xp: Any, a: Any, b: Any) -> Any:
        if metric == "euclidean":
            return xp.sqrt(squared_distances(a, b))
        return getattr(xp, operation)(xp.abs(a[:, None] - b), axis=2)

    bodies = {"direct": distance(own(a) - own(b)), "differences first": distance(own(differences))}
    return Drawing(out.spellings(bodies), array)


def closest(d: Draw, a: Tensor, b: Tensor, with_distance: bool) -> Drawing:
    direct = squared_distance(d, a, b)
    outputs = {"argmin": d.output("Index", "i64", "i")}
    if with_distance:
        outputs["min"] = d.output("Least", a.type, "i")

    def search(operation: str, x: Term) -> Term:
        return d.fold(operation, "j", lambda _: x)

    def array(xp: Any, a: Any, b: Any) -> Any:
        distances = squared_distances(a, b)
        return tuple(getattr(xp, operation)(distances, axis=1) for operation in outputs)

    ways = {"nested": direct, "distances first": own(d.stage("D", "ij", direct))}
    spellings = {
        label: [out.store(search(operation, x)) for operation, out in outputs.items()]
        for label, x in ways.items()
    }
    return Drawing(spellings, array)


def neighbour(d: Draw) -> Drawing:
    return closest(d, *points(d, d.pick("f32 f32 f64"), (2, 3, 3, 16, 64, 128)), True)


def kmeans(d: Draw) -> Drawing:
    kind = d.pick("f32 f32 f64")
    return closest(d, *points(d, kind, (2, 3, 4, 16, 32), d.choice((3, 8, 10, 16, 64))), False)


def density(d: Draw) -> Drawing:
    kind = d.pick("f32 f32 f64")
    a, b = points(d, kind, (2, 3, 8, 16))
    weight = d.input("Weight", kind, "j", positive)
    direct = squared_distance(d, a, b)

    def total(x: Term) -> Term:
        return d.sum("j", lambda _: own(weight) * call("exp", -0.5 * x))

    bodies = {"nested": total(direct), "distances first": total(own(d.stage("D", "ij", direct)))}
    return Drawing(
        d.output("Out", kind, "i").spellings(bodies),
        lambda xp, a, b, weight: xp.exp(-0.5 * squared_distances(a, b)) @ weight,
    )


def nbody(d: Draw) -> Drawing:
    kind, is_planar = d.pick("f32 f64"), d.pick("interleaved planar") == "planar"
    d.set(i=d.size(64, 1200), c=3)
    d.extents |= {"j": d["i"], "k": d["c"]}
    axes = "ic>ci" if is_planar else "ic"
    p, mass = d.input("P", kind, axes), d.input("Mass", kind, "j", positive)
    i, j, c = map(axis, "ijc")
    r = call("rsqrt", d.sum("k", lambda k: square(p[j, k] - p[i, k])) + 0.01).named("r")
    pull = own(mass) * r * r * r
    pulls = d.stage("Pull", "ij", pull)
    bodies = {
        "nested": d.sum("j", lambda j: pull * (p[j, c] - p[i, c])),
        "pulls first": d.sum("j", lambda j: own(pulls) * (p[j, c] - p[i, c])),
    }

    def array(xp: Any, p: Any, mass: Any) -> Any:
        planes = p if is_planar else p.T
        offsets = planes[:, None, :] - planes[:, :, None]
        squares = (offsets * offsets).sum(0) + 0.01
        result = (offsets * (mass / (squares * xp.sqrt(squares)))).sum(2)
        return result if is_planar else result.T

    return Drawing(d.output("Out", kind, axes).spellings(bodies), array)


def sad(d: Draw) -> Drawing:
    """Block matching: each block of one image against shifted blocks of another."""
    side, reach = d.choice((8, 16)), d.choice((4, 8))
    d.tell(f"block{side}")
    d.fix(r=side, s=side, u=reach, v=reach)
    d.share(d.size(2e5, 4e7) / d.volume("rsuv"), "hw", 1.5)
    a = d.input("A", "u8", "hw", h=side * d["h"], w=side * d["w"])
    b = d.input("B", "u8", "hw", h=side * d["h"] + reach, w=side * d["w"] + reach)
    h, w, r, s, u, v = map(axis, "hwrsuv")
    x, y = a[side * h + r, side * w + s], b[side * h + u + r, side * w + v + s]
    wide = call("abs", x.to("i32") - y.to("i32"))
    bodies = {
        "one sum": d.sum("rs", lambda *_: wide),
        "nested": d.sum("r", lambda _: d.sum("s", lambda _: wide)),
        "max less min": d.sum("rs", lambda *_: (call("max", x, y) - call("min", x, y)).to("i32")),
    }
    return Drawing(d.output("Out", "i32", "hwuv").spellings(bodies))


KINDS = [cdist, cdist, neighbour, kmeans, density, nbody, sad]
