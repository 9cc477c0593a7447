"""Kernels that read where another tensor's values point."""

from ..draw import Draw, Drawing, below, own
from ..tensors import Tensor
from ..terms import Term, inside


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


KINDS = [embedding, take]
