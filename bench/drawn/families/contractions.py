"""Sums of products."""

import operator
from functools import reduce
from typing import Any

from ..draw import Draw, Drawing, broadcaster, own
from ..tensors import Tensor
from ..terms import Term, axis, dtype, select

CHAINS = """ij,jk,k>i ij,jk,kl>il bi,ij,bj>b ijk,jr,kr>ir ia,ab,jb>ij bi,oij,bj>bo ik,k,kj>ij
    ijk,ia,jb>abk i,ij,j> ij,jk,ki> ij,jk,kl,l>i"""


def multiplied(tensors: list[Tensor], kind: str) -> Term:
    return reduce(operator.mul, (own(x).to(kind) for x in tensors))


def contracted(d: Draw, tensors: list[Tensor], kept: str, kind: str) -> Term:
    summed = dict.fromkeys(x for tensor in tensors for x in tensor.letters if x not in kept)
    return d.sum("".join(summed), lambda *_: multiplied(tensors, kind))


def einsum(d: Draw, operands: list[str], result: str, kind: str) -> Drawing:
    """As one sum, for sizes that have been set."""
    tensors = [d.input(f"T{i}", kind, letters) for i, letters in enumerate(operands)]
    out = d.output("Out", kind, result)
    formula = f"{','.join(operands)}->{result}"
    return Drawing(
        {"one sum": [out.store(contracted(d, tensors, result, kind))]},
        lambda xp, *arrays: xp.einsum(formula, *arrays, optimize=True),
        operations=2 * d.volume("".join(d.extents)) if len(operands) == 2 else 0,
    )


def work(d: Draw) -> int:
    return d.size(2e5, 6e7)


def product(d: Draw) -> Drawing:
    """Two operands with their indices in any order, and a factor for each row."""
    kind = d.pick("f32 f32 f64")
    batch, left = d.choice(("", "", "b")), d.choice(("i", "i", "ip"))
    right, summed = d.choice(("", "j", "j", "jq")), d.choice(("k", "k", "kl"))
    d.share(work(d) if right else d.elements(), batch + left + right + summed, 2.5)
    first, second = batch + d.order(left + summed), batch + d.order(right + summed)
    result = batch + d.order(left + right)
    d.tell(f"{first}.{second}.{result}")
    a, b, scale = d.input("A", kind, first), d.input("B", kind, second), d.input("S", kind, "i")
    out = d.output("Out", kind, result)
    scaled = d.stage("T", first, own(scale) * own(a))
    bodies = {
        "factor outside": own(scale) * d.sum(summed, lambda *_: own(a) * own(b)),
        "factor inside": d.sum(summed, lambda *_: own(scale) * own(a) * own(b)),
        "factor first": d.sum(summed, lambda *_: own(scaled) * own(b)),
    }
    if summed == "kl":
        bodies["nested"] = own(scale) * d.sum("k", lambda _: d.sum("l", lambda _: own(a) * own(b)))
    along_rows = broadcaster("i", result)
    return Drawing(
        out.spellings(bodies),
        lambda xp, a, b, s: (
            s[along_rows] * xp.einsum(f"{first},{second}->{result}", a, b, optimize=True)
        ),
        operations=2 * d.volume("".join(d.extents)),
    )


def chain(d: Draw) -> Drawing:
    kind, formula = d.pick("f32 f64"), d.choice(CHAINS.split())
    d.tell(formula.replace(",", ".").replace(">", "."))
    operands, result = formula.split(">")[0].split(","), formula.split(">")[1]
    letters = "".join(dict.fromkeys("".join(operands)))
    d.share(d.elements() if letters in operands else work(d), letters, 2)
    drawing = einsum(d, operands, result, kind)

    def pairs(tensors: list[Tensor]) -> Term:
        while len(tensors) > 2:
            pair, rest = tensors[:2], tensors[2:]
            needed = result + "".join(x.letters for x in rest)
            kept = "".join(x for x in letters if x in needed and any(x in t.letters for t in pair))
            tensors = [d.stage(f"P{len(rest)}", kept, contracted(d, pair, kept, kind)), *rest]
        return contracted(d, tensors, result, kind)

    bodies = {"from the left": pairs(d.inputs), "from the right": pairs(d.inputs[::-1])}
    drawing.spellings |= d.outputs[0].spellings(bodies)
    return drawing


def tiny(d: Draw) -> Drawing:
    """A long batch of small products."""
    kind = d.pick("f32 f64")
    formula = d.pick("bik.bkj.bij bik.bjk.bij bik.kj.bij bik.bk.bi ikb.kjb.ijb ik.bkjl.bijl")
    *operands, result = formula.split(".")
    small = "".join(x for x in "ijkl" if x in formula)
    d.set(**{x: d.choice((2, 3, 3, 4, 5, 6, 8, 9, 12)) for x in small})
    d.set(b=max(8, d.size(2e4, 3e6) // d.volume(small)))
    return einsum(d, operands, result, kind)


def matrices(d: Draw, volume: int) -> tuple[str, str]:
    """Sets the sizes of a matrix product, and gives its operands' axes."""
    d.share(volume, "ijk", 2.5)
    way = d.pick("nn nn nt tn")
    return "ik>ki" if way[0] == "t" else "ik", "kj>jk" if way[1] == "t" else "kj"


def matrix(array: Any, axes: str) -> Any:
    return array.T if ">" in axes else array


def widened(d: Draw) -> Drawing:
    narrow, wide = d.choice((("i8", "i32"), ("i16", "i32"), ("i8", "f32"), ("f32", "f64")))
    d.tell(narrow + wide)
    left, right = matrices(d, work(d) // 2)
    a, b, out = d.input("A", narrow, left), d.input("B", narrow, right), d.output("C", wide, "ij")
    wide_a, wide_b = d.stage("WA", left, own(a).to(wide)), d.stage("WB", right, own(b).to(wide))
    bodies = {
        "casts in place": contracted(d, [a, b], "ij", wide),
        "casts first": contracted(d, [wide_a, wide_b], "ij", wide),
        "one cast first": contracted(d, [a, wide_b], "ij", wide),
    }
    to = dtype(wide)
    return Drawing(
        out.spellings(bodies),
        lambda xp, a, b: matrix(a, left).astype(to) @ matrix(b, right).astype(to),
    )


def two_products(d: Draw) -> Drawing:
    kind = d.pick("f32 f64")
    left, right = matrices(d, work(d) // 2)
    a, b, e, f = (d.input(x, kind, y) for x, y in zip("ABEF", [left, right] * 2, strict=True))
    bodies = {
        "one sum": d.sum("k", lambda _: own(a) * own(b) + own(e) * own(f)),
        "two sums": contracted(d, [a, b], "ij", kind) + contracted(d, [e, f], "ij", kind),
    }
    return Drawing(
        d.output("C", kind, "ij").spellings(bodies),
        lambda xp, a, b, e, f: (
            matrix(a, left) @ matrix(b, right) + matrix(e, left) @ matrix(f, right)
        ),
        operations=4 * d.volume("ijk"),
    )


def complex_product(d: Draw) -> Drawing:
    kind, is_planar = d.pick("f32 f64"), d.pick("interleaved interleaved planar") == "planar"
    d.share(work(d) // 4, "ijk", 2)
    d.fix(c=2)
    left, right, result = (f"{x}c>c{x}" if is_planar else f"{x}c" for x in ("ik", "kj", "ij"))
    a, b, out = d.input("A", kind, left), d.input("B", kind, right), d.output("C", kind, result)

    def part(p: int, q: int) -> Term:
        return own(a, c=p) * own(b, c=q)

    def total(p: int, q: int) -> Term:
        return d.sum("k", lambda _: part(p, q))

    is_real, real, imaginary = axis("c").equals(0), part(0, 0) - part(1, 1), part(0, 1) + part(1, 0)
    bodies = {
        "two sums": select(is_real, d.sum("k", lambda _: real), d.sum("k", lambda _: imaginary)),
        "four sums": select(is_real, total(0, 0) - total(1, 1), total(0, 1) + total(1, 0)),
        "select inside": d.sum("k", lambda _: select(is_real, real, imaginary)),
    }

    def array(xp: Any, a: Any, b: Any) -> Any:
        if is_planar:
            return xp.stack([a[0] @ b[0] - a[1] @ b[1], a[0] @ b[1] + a[1] @ b[0]])
        pair = f"c{2 * a.dtype.itemsize}"
        return (a.view(pair)[..., 0] @ b.view(pair)[..., 0])[..., None].view(a.dtype)

    return Drawing(out.spellings(bodies), array, operations=8 * d.volume("ijk"))


def triangle(d: Draw) -> Drawing:
    kind = d.pick("f32 f64")
    d.share(work(d), "ikj", 2)
    a, b = d.input("A", kind, "ik", k=d["i"]), d.input("B", kind, "kj", k=d["i"])
    d.extents["k"] = d["i"]
    is_below = axis("k") <= axis("i")
    lower = d.stage("L", "ik", select(is_below, own(a), 0))
    bodies = {
        "select": d.sum("k", lambda _: select(is_below, own(a) * own(b), 0)),
        "range": d.sum("k", lambda _: own(a) * own(b), k=axis("i") + 1),
        "mask first": contracted(d, [lower, b], "ij", kind),
    }
    spellings = d.output("C", kind, "ij").spellings(bodies)
    return Drawing(spellings, lambda xp, a, b: xp.tril(a) @ b, operations=d.volume("ijk"))


def masked(d: Draw) -> Drawing:
    """The test is on data."""
    kind = d.pick("f32 f64")
    left, right = matrices(d, work(d))
    a, b, keep = d.input("A", kind, left), d.input("B", kind, right), d.input("Keep", kind, "k")
    is_kept = own(keep) > 0
    bodies = {
        "select on the product": d.sum("k", lambda _: select(is_kept, own(a) * own(b), 0)),
        "select on a factor": d.sum("k", lambda _: select(is_kept, own(a), 0) * own(b)),
    }
    return Drawing(
        d.output("C", kind, "ij").spellings(bodies),
        lambda xp, a, b, keep: xp.where(keep > 0, matrix(a, left), 0) @ matrix(b, right),
        operations=2 * d.volume("ijk"),
    )


KINDS = [product, product, product, chain, chain, tiny, widened, two_products, complex_product]
KINDS += [triangle, masked]
