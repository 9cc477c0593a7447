"""Expressions that carry their text in Tenon's language and in C."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .tensors import Tensor

PRECEDENCES = {"<": 1, "<=": 1, ">": 1, "==": 1, ">>": 2, "+": 3, "-": 3, "*": 4, "/": 4, "%": 4}
ATOM = 5
ON_SIZES = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}


def dtype(kind: str) -> np.dtype:
    return np.dtype(f"{kind[0]}{int(kind[1:]) // 8}")


def binary(sign: str, is_swapped: bool = False) -> Callable[[Term, Value], Term]:
    return lambda a, b: apply(sign, b, a) if is_swapped else apply(sign, a, b)


@dataclass(frozen=True, eq=False)
class Term:
    """`/` on integers floors in Tenon and truncates in C, so it must see no negative one."""

    tn: str
    c: str
    type: str
    precedence: int = ATOM  # the precedence of the outermost operator of `tn`
    value: int | None = None  # of an expression of sizes
    axes: frozenset[str] = frozenset()  # that it depends on
    reads: tuple[Tensor, ...] = ()
    names: dict[str, Term] = field(default_factory=dict)  # that it uses, and nothing defines yet

    __add__, __radd__ = binary("+"), binary("+", True)
    __sub__, __rsub__ = binary("-"), binary("-", True)
    __mul__, __rmul__ = binary("*"), binary("*", True)
    __truediv__, __rtruediv__ = binary("/"), binary("/", True)
    __lt__, __le__, __mod__, __rshift__ = binary("<"), binary("<="), binary("%"), binary(">>")
    __gt__, equals = binary(">"), binary("==")

    def __int__(self) -> int:
        assert self.value is not None
        return self.value

    def to(self, kind: str) -> Term:
        if kind == self.type:
            return self
        return compose(f"{kind}({self.tn})", f"({kind})({self.c})", kind, self)

    def saturated(self, kind: str) -> Term:
        low, high = np.iinfo(dtype(kind)).min, np.iinfo(dtype(kind)).max
        c = f"({kind})clamp_{self.type}({self.c}, {low}, {high})"
        return compose(f"sat_{kind}({self.tn})", c, kind, self)

    def named(self, name: str) -> Term:
        """A `$name` for it, defined in the innermost reduction it depends on, or the statement."""
        names = self.names | {name: self}
        return Term(f"${name}", f"the_{name}", self.type, ATOM, None, self.axes, self.reads, names)


Value = Term | int | float
Range = tuple[Term, Term]


def term(x: Value, kind: str = "i64") -> Term:
    if isinstance(x, Term):
        return x
    c = repr(x).replace("inf", "INFINITY")
    return Term(repr(x), f"({kind}){c}", kind, value=int(x) if kind == "i64" else None)


def axis(name: str) -> Term:
    return Term(name, name, "i64", axes=frozenset([name]))


def alike(*values: Value) -> list[Term]:
    """A number takes the type of its neighbours."""
    kind = next((x.type for x in values if isinstance(x, Term)), "i64")
    return [term(x, kind) for x in values]


def compose(tn: str, c: str, kind: str, *parts: Term) -> Term:
    axes = frozenset(name for x in parts for name in x.axes)
    reads = tuple(dict.fromkeys(tensor for x in parts for tensor in x.reads))
    names = {name: named for x in parts for name, named in x.names.items()}
    return Term(tn, c, kind, ATOM, None, axes, reads, names)


def apply(sign: str, left: Value, right: Value) -> Term:
    a, b = alike(left, right)
    value = None
    if a.value is not None and b.value is not None and sign in ON_SIZES:
        value = ON_SIZES[sign](a.value, b.value)
        if (a.tn, b.tn) == (str(a.value), str(b.value)):
            return term(value)
    if (sign, b.tn) in (("+", "0"), ("-", "0"), ("*", "1"), ("/", "1")):
        return a
    if (a.tn, sign) in (("0", "+"), ("1", "*")):
        return b
    if sign == "+" and isinstance(right, int) and right < 0:
        return apply("-", a, -right)
    precedence = PRECEDENCES[sign]
    first = a.tn if a.precedence >= precedence else f"({a.tn})"
    second = b.tn if b.precedence > precedence else f"({b.tn})"
    c = f"({a.c} {sign} {b.c})"
    if dtype(a.type).itemsize < 4:  # C computes in int
        c = f"({a.type}){c}"
    return replace(
        compose(f"{first} {sign} {second}", c, a.type, a, b), precedence=precedence, value=value
    )


def call(function: str, *values: Value) -> Term:
    """One of the language's functions whose arguments and result have one type."""
    terms = alike(*values)
    kind, in_c = terms[0].type, function
    if function in ("min", "max", "clamp"):
        in_c = f"{function}_{kind}"
    elif kind[0] == "f":
        in_c = {"abs": "fabs", "rsqrt": "1 / sqrt"}.get(function, function) + "f" * (kind == "f32")
    elif function == "abs":
        in_c = f"({kind})__builtin_abs"
    tn, c = ", ".join(x.tn for x in terms), ", ".join(x.c for x in terms)
    return compose(f"{function}({tn})", f"({in_c}({c}))", kind, *terms)


def select(test: Term, yes: Value, no: Value) -> Term:
    a, b = alike(yes, no)
    tn, c = f"select({test.tn}, {a.tn}, {b.tn})", f"({test.c} ? {a.c} : {b.c})"
    return compose(tn, c, a.type, test, a, b)


def square(x: Term, name: str = "d") -> Term:
    return x.named(name) * x.named(name)


def inside(border: str, index: Term, extent: Term) -> Term:
    """The index that stands for one beyond the border."""
    if border == "clamp":
        return call("clamp", index, 0, extent - 1)
    if border == "wrap":
        return replace(index % extent, c=f"wrap({index.c}, {extent.c})")
    return call("reflect", index, extent) if border == "reflect" else index


def with_names(body: Term, axes: Iterable[str] | None = None) -> Term:
    """Defines the names that depend on these axes, or all of them."""
    own = {name: x for name, x in body.names.items() if axes is None or x.axes & set(axes)}
    if not own:
        return body
    tn = "".join(f"${name} = {x.tn}, " for name, x in own.items())
    c = "".join(f"{x.type} the_{name} = {x.c}; " for name, x in own.items())
    rest = {name: x for name, x in body.names.items() if name not in own}
    return replace(
        body, tn=f"({tn}{body.tn})", c=f"({{ {c}{body.c}; }})", precedence=ATOM, names=rest
    )


def tn_range(name: str, bounds: Range) -> str:
    low, high = bounds
    return f"{name} in {high.tn}" if low.tn == "0" else f"{name} in {low.tn}..{high.tn}"


def c_loops(ranges: dict[str, Range]) -> str:
    return "".join(f"for (i64 {x} = {a.c}; {x} < {b.c}; {x}++) " for x, (a, b) in ranges.items())


def combine(operation: str, terms: Iterable[Term]) -> Term:
    """A sum, `min` or `max` with its terms written out."""
    return reduce(lambda a, b: a + b if operation == "sum" else call(operation, a, b), terms)


def identity(operation: str, kind: str) -> float:
    if operation == "sum":
        return 0
    if kind[0] == "f":
        return -math.inf if "max" in operation else math.inf
    return np.iinfo(dtype(kind)).min if "max" in operation else np.iinfo(dtype(kind)).max


def reduction(operation: str, ranges: dict[str, Range], body: Term) -> Term:
    """`sum`, `min`, `max`, `argmin` or `argmax`. In C it is a statement expression."""
    body = with_names(body, ranges)
    kind, first = body.type, next(iter(ranges))
    so_far, at = f"so_far_{first}", f"at_{first}"
    c = f"{kind} {so_far} = {term(identity(operation, kind), kind).c}; "
    if operation.startswith("arg"):
        test = f"next {'>' if operation == 'argmax' else '<'} {so_far}"
        step = f"{kind} next = {body.c}; if ({test}) {so_far} = next, {at} = {first};"
        c, kind = f"{c}i64 {at} = 0; {c_loops(ranges)}{{ {step} }} {at};", "i64"
    else:
        step = combine(operation, [Term(so_far, so_far, kind), body]).c
        c += f"{c_loops(ranges)}{so_far} = {step}; {so_far};"
    tn = f"{operation}({body.tn} for {', '.join(tn_range(*x) for x in ranges.items())})"
    whole = compose(tn, f"({{ {c} }})", kind, body, *(x for ends in ranges.values() for x in ends))
    return replace(whole, axes=whole.axes - set(ranges))
