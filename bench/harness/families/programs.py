"""Cases whose kernel is a .tn file. The file's signature says which tensors to make."""

import re
import timeit
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..case import SOURCES, Array, Case, Name, Problem, poison, with_sizes
from ..race import Contender

# An f16 is only ever copied, so its bits will do.
DTYPES = {"f16": "u2", "f32": "f4", "f64": "f8", "u8": "u1", "i32": "i4", "i64": "i8"}
TOLERANCES = {"f32": 1e-4, "f64": 1e-12}
PARAMETER = re.compile(r"(\w+): (\w+)(?:\[(.*?)\])?")


class Tensors:
    """A kernel's parameters, as attributes with their names. A scalar has no dimensions."""

    def __init__(self, arrays: dict[str, Any]) -> None:
        vars(self).update(arrays)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the kernel has no parameter {name}")


# Gives the kernel's output, or a tuple of them, and may write them in place.
Formula = Callable[[Tensors], Any]


class Program(NamedTuple):
    numpy: Formula  # the right answer
    prepare: Callable[[Tensors, Name], None] | None = None  # where random inputs will not do


@dataclass
class Call(Problem):
    """A program's problem. `operation` is the kernel's name."""

    folder: str
    program: Program
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    is_open: bool

    def contender(self, name: str, formula: Formula) -> Contender:
        """Where the formula makes new arrays, copying them to the outputs is not timed."""
        tensors = Tensors(self.inputs | self.outputs)

        def finish() -> None:
            copy_results(formula(tensors), self.outputs.values())

        return Contender(name, "", timeit.Timer(lambda: formula(tensors)).timeit, finish, pool=name)


def results(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def copy_results(value: Any, outputs: Iterable[Array]) -> None:
    for output, result in zip(outputs, results(value), strict=True):
        output[...] = result


def given(name: Name, word: str) -> int:
    if not name.digits(word, ""):
        raise ValueError(f"it needs a value for {word}, as in -{word}20")
    return name.number(word, 0)


def allocate(name: Name, parameters: str, sizes: dict[str, int]) -> dict[str, Array]:
    """An extent is a sum of numbers and sizes. Adds the sizes that it meets to `sizes`."""

    def term(word: str) -> int:
        return int(word) if word.isdigit() else sizes.setdefault(word, given(name, word))

    arrays = {}
    for parameter, kind, extents in PARAMETER.findall(parameters):
        shape = [sum(map(term, x.split(" + "))) for x in extents.split(", ") if x]
        arrays[parameter] = name.empty(shape, DTYPES[kind])
    return arrays


def fill(name: Name, parameter: str, array: Array) -> None:
    if array.dtype.kind == "f":
        array[...] = name.generator.uniform(-1 if array.ndim else 0.5, 1, array.shape)
    elif array.ndim:
        array[...] = name.generator.integers(256, size=array.shape)
    else:
        array[...] = given(name, parameter)


def build(name: Name, programs: dict[str, Program]) -> Case:
    """The family is the folder. A schedule in the file becomes the `hand` contender."""
    which = name.words[0]
    if which not in programs:
        raise ValueError(f"the programs are {', '.join(programs)}")
    program = programs[which]
    source = re.sub(r" *#.*\n", "", (SOURCES / name.family / f"{which}.tn").read_text())
    kernel, keyword, steps = source.partition("\nschedule ")
    before, after = kernel.partition("{")[0].split("->")
    sizes: dict[str, int] = {}
    inputs, outputs = allocate(name, before, sizes), allocate(name, after, sizes)
    for parameter, array in inputs.items():
        fill(name, parameter, array)
    for array in outputs.values():
        poison(array)
    named = Tensors(inputs | outputs)
    if program.prepare:
        program.prepare(named, name)
    *earlier, last = (np.array(x) for x in results(program.numpy(named)))

    kind, tensors = PARAMETER.findall(after)[0][1], [*inputs.values(), *outputs.values()]
    text, open_sizes = with_sizes(name, kernel, sizes)
    call = Call(
        which, kind, sizes, [*tensors], name.family, program, inputs, outputs, "open" in name
    )
    return Case(
        text,
        tensors,
        last,
        [call],
        open_sizes,
        TOLERANCES.get(kind, 0),
        type=kind,
        earlier=earlier,
        hand=keyword + steps,
        is_timed=True,
    )


def dominant(matrix: Array) -> None:
    """Makes a random matrix well conditioned, so that it and its triangles need no pivoting."""
    np.fill_diagonal(matrix, len(matrix))


def positive_definite(t: Tensors, _name: Name) -> None:
    t.A[...] = (t.A + t.A.T) / 2
    dominant(t.A)


def relax(start: Array, steps: int, centre: float, neighbour: float) -> Array:
    """Steps of a stencil over each inner point and its two neighbours along every axis."""
    grid, inner = start.copy(), (slice(1, -1),) * start.ndim
    sides = [
        (*inner[:axis], side, *inner[axis + 1 :])
        for axis in range(start.ndim)
        for side in (slice(None, -2), slice(2, None))
    ]
    for _ in range(steps):
        around = sum((grid[side] for side in sides[1:]), grid[sides[0]])
        grid[inner] = centre * grid[inner] + neighbour * around
    return grid
