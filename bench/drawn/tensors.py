"""Tensors, their elements as terms, and the statements that store to them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .terms import Range, Term, Value, compose, inside, term, with_names

Filler = Callable[[np.random.Generator, tuple[int, ...]], Any]


@dataclass(eq=False)
class Tensor:
    """It is indexed by `letters`, whatever its layout. A letter that is not stored is ignored, so
    a kernel that reads `I[h, w, c]` serves planar, interleaved and gray images."""

    name: str
    type: str
    letters: str
    extents: dict[str, Term]  # by letter, in the stored order
    filler: Filler | None = None  # makes an input's values, where uniform ones will not do
    table: list[float] | None = None
    definition: Statement | None = None  # of a temporary

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.extents.values()))

    def stored(self, indices: tuple[Value, ...]) -> list[tuple[Term, Term]]:
        """Each dimension's index and extent."""
        given = dict(zip(self.letters, indices, strict=True))
        return [(term(given[letter]), extent) for letter, extent in self.extents.items()]

    def element(self, indices: list[Term]) -> Term:
        offset = "0"
        for index, extent in zip(indices, self.extents.values(), strict=True):
            offset = f"({offset} * {extent.c} + {index.c})"
        tn = f"{self.name}[{', '.join(x.tn for x in indices)}]"
        result = compose(tn, f"{self.name}_[{offset}]", self.type, *indices)
        return replace(result, reads=(*result.reads, self))

    def __getitem__(self, indices: Value | tuple[Value, ...]) -> Term:
        if self.table and isinstance(indices, int):
            return term(self.table[indices], self.type)
        return self.at("valid", *(indices if isinstance(indices, tuple) else (indices,)))

    def at(self, border: str, *indices: Value, fill: float = 0) -> Term:
        """`border` is valid, pad, clamp, reflect or wrap. A bare axis is taken to be inside."""
        pairs = self.stored(indices)
        may_leave = [(x, n) for x, n in pairs if not x.tn.isalnum()]
        read = self.element([x if x.tn.isalnum() else inside(border, x, n) for x, n in pairs])
        if border != "pad" or not may_leave:
            return read
        test = " && ".join(f"{x.c} >= 0 && {x.c} < {n.c}" for x, n in may_leave)
        other = term(fill, self.type)
        return replace(read, tn=f"pad({read.tn}, {other.tn})", c=f"({test} ? {read.c} : {other.c})")

    def store(self, value: Term, in_order: str = "", **part: tuple[Value, Value]) -> Statement:
        """The axes `in_order` become a `for`. `part` narrows the ranges of some axes."""
        ranges = {x: (term(0), extent) for x, extent in self.extents.items()}
        ranges |= {x: (term(low), term(high)) for x, (low, high) in part.items()}
        return Statement(self, ranges, with_names(value), in_order)

    def spellings(self, values: dict[str, Term]) -> dict[str, list[Statement]]:
        return {label: [self.store(value)] for label, value in values.items()}


@dataclass(eq=False)
class Statement:
    target: Tensor
    ranges: dict[str, Range]
    value: Term
    in_order: str  # the axes that become a `for`
    place: int = field(default_factory=itertools.count().__next__)  # they run as they were made
