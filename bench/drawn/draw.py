"""What a kind of kernel is written with: random choices, sizes, tensors and reductions."""

import itertools
import math
import operator
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from .tensors import Filler, Statement, Tensor
from .terms import Term, Value, axis, combine, reduction, term

Body = Callable[..., Term]  # of one index for each axis of a reduction


@dataclass
class Drawing:
    """What a kind of kernel returns: its spellings, and the same work for the peers."""

    spellings: dict[str, list[Statement]]  # each stores all the outputs
    array: Callable[..., Any] | None = None  # of `numpy` or `jax.numpy`, and the inputs
    opencv: Callable[..., Any] | None = None  # of `cv2`, the inputs and the output
    operations: int = 0  # of floats, where they are multiplications and additions
    is_rounded: bool = False  # its integers come from floats, so they may be off by one
    in_any_layout: bool = False  # NumPy may return a transposed view


class Draw(random.Random):
    """One kernel's random choices, and the sizes and parameters that it has declared so far.

    Axes are letters. The extent of `k` is the size `K`, unless a keyword gives another, as in
    `d.input("X", "f32", "ik", k=3)`. The order of the random calls decides what a seed draws."""

    def __init__(self, seed: int | str, is_open: bool = False) -> None:
        super().__init__(seed)
        self.is_open = is_open
        self.words: list[str] = []  # for the name
        self.extents: dict[str, Term] = {}
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []

    def size(self, low: float, high: float, multiple: int = 1) -> int:
        """Log-uniform: 10 to 20 is as likely as 100 to 200."""
        return round(math.exp(self.uniform(math.log(low), math.log(high))) / multiple) * multiple

    def tell(self, word: str) -> str:
        """Adds a word to the kernel's name."""
        self.words.append(word)
        return word

    def pick(self, words: str) -> str:
        """A choice that the name shows."""
        return self.tell(self.choice(words.split()))

    def order(self, letters: str) -> str:
        return "".join(self.sample(letters, len(letters)))

    def elements(self) -> int:
        """A size for a tensor that is read about once, which may fit in L1 or in no cache."""
        return self.size(2**13, 2**22)

    def share(self, volume: float, letters: str, spread: float = 3, least: int = 2) -> None:
        """Sets sizes whose product is about `volume`. Each is within a factor of about `spread` of
        an equal share, and half of the longer ones are multiples of 16."""
        weights = [spread ** self.uniform(-1, 1) for _ in letters]
        scale = (volume / math.prod(weights)) ** (1 / len(letters))
        for letter, weight in zip(letters, weights, strict=True):
            multiple = self.choice((1, 16)) if weight * scale > 24 else 1
            self.set(**{letter: max(least, round(weight * scale / multiple) * multiple)})

    def set(self, **sizes: int) -> None:
        for letter, size in sizes.items():
            name = letter.upper()
            self.extents[letter] = (
                Term(name, name, "i64", value=size) if self.is_open else term(size)
            )

    def fix(self, **sizes: int) -> None:
        """Extents that belong to the algorithm, and so are never open."""
        self.extents |= {letter: term(size) for letter, size in sizes.items()}

    def __getitem__(self, letter: str) -> Term:
        return self.extents[letter]

    def volume(self, letters: str) -> int:
        return math.prod(int(self[x]) for x in letters)

    def flat_extent(self, letters: str) -> Term:
        """Their volume as a term, which stays a product of sizes where those are open."""
        return reduce(operator.mul, (self[x] for x in letters))

    def tensor(self, name: str, kind: str, axes: str, **extents: Value) -> Tensor:
        """`axes` is "ij", or "ij>ji" for a tensor that is indexed one way and stored another."""
        letters, stored = axes.split(">")[0], axes.split(">")[-1]
        given = {x: term(extents[x]) if x in extents else self[x] for x in stored}
        return Tensor(name, kind, letters, given)

    def input(
        self, name: str, kind: str, axes: str, filler: Filler | None = None, /, **extents: Value
    ) -> Tensor:
        self.inputs.append(replace(self.tensor(name, kind, axes, **extents), filler=filler))
        return self.inputs[-1]

    def output(self, name: str, kind: str, axes: str, **extents: Value) -> Tensor:
        self.outputs.append(self.tensor(name, kind, axes, **extents))
        return self.outputs[-1]

    def view(self, of: Tensor, axes: str, **extents: Value) -> Tensor:
        """A parameter's memory with another shape."""
        return self.tensor(of.name, of.type, axes, **extents)

    def table(self, name: str, kind: str, values: Sequence[float]) -> Tensor:
        return replace(self.tensor(name, kind, "r", r=len(values)), table=list(values))

    def stage(self, name: str, axes: str, value: Term, **extents: Value) -> Tensor:
        """A temporary. Its statement joins each spelling that reads it."""
        result = self.tensor(name, value.type, axes, **extents)
        result.definition = result.store(value)
        return result

    def fold(self, operation: str, letters: str, body: Body, /, **extents: Value) -> Term:
        ranges = {x: (term(0), term(extents[x]) if x in extents else self[x]) for x in letters}
        return reduction(operation, ranges, body(*map(axis, letters))) if letters else body()

    def sum(self, letters: str, body: Body, /, **extents: Value) -> Term:
        return self.fold("sum", letters, body, **extents)

    def written_out(self, operation: str, letters: str, body: Body, /) -> Term:
        """The same as `fold`, over fixed extents."""
        points = itertools.product(*(range(int(self[x])) for x in letters))
        return combine(operation, (body(*point) for point in points))

    def folds(self, most_terms: int, letters: str) -> dict[str, Callable[[str, str, Body], Term]]:
        """The ways to spell a reduction over these fixed extents."""
        if self.volume(letters) > most_terms:
            return {"reduction": self.fold}
        return {"reduction": self.fold, "written out": self.written_out}


def own(tensor: Tensor, **moved: Value) -> Term:
    """The tensor at its own letters: `own(a)` is `A[i, k]`, and `own(a, k=0)` is `A[i, 0]`."""
    return tensor[tuple(moved.get(x, axis(x)) for x in tensor.letters)]


def broadcaster(axes: str, letters: str) -> tuple[slice | None, ...]:
    """The NumPy index that spreads an array over `letters`: `[:, None]` for "i" and "ij"."""
    return tuple(slice(None) if x in axes else None for x in letters)


def positive(generator: Any, shape: tuple[int, ...]) -> Any:
    return generator.random(shape, "f4") + 0.125


def coarse(generator: Any, shape: tuple[int, ...]) -> Any:
    """Multiples of 1/64. Their distances are exact in any order, so all agree on an argmin."""
    return generator.integers(-64, 64, shape, "i1") / 64


def below(limit: int) -> Filler:
    return lambda generator, shape: generator.integers(limit, size=shape)
