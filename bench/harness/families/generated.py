"""Cases whose kernels come from the generator in bench/drawn."""

import inspect
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from drawn.catalogue import Drawn, draw_kernel, einsum_kernel
from drawn.tensors import Tensor
from drawn.terms import dtype
from peers import gcc

from ..case import CACHE, Array, Case, Name, Problem, Settings, digest
from ..race import Contender, spelled
from .programs import TOLERANCES, copy_results

SLOW_SECONDS = 0.03  # a right answer that takes longer is kept on disk
PIXEL_TOLERANCE = 1.5 / 255  # admits a byte that is off by one
PEAK_INTENSITY = 8  # operations for each byte, from which arithmetic is the limit


@dataclass
class Generated(Problem):
    """A drawn kernel's problem."""

    drawn: Drawn
    inputs: list[Array]
    outputs: list[Array]

    def c_contenders(self, peer: str, flags: list[str], settings: Settings) -> list[Contender]:
        """One for each spelling. Their temporaries exist beforehand."""
        library, result = gcc.library(self.drawn.c(), flags, settings), []
        for i, kernel in enumerate(self.drawn.kernels.values()):
            temporaries = [np.ones(x.shape, dtype(x.type)) for x in kernel.temporaries]
            timer = gcc.timer(library[f"run{i}"], [*self.inputs, *self.outputs, *temporaries])
            result.append(Contender(spelled(peer, i), "", timer))
        return result


def filled(name: Name, tensor: Tensor) -> Array:
    """Integers are small enough that no sum of products overflows."""
    kind, shape = dtype(tensor.type), tensor.shape
    if tensor.filler:
        return name.place(np.asarray(tensor.filler(name.generator, shape), kind))
    if kind.kind == "f":
        return name.random(*shape, dtype=kind)
    low = 0 if kind.kind == "u" else -128
    return name.place(name.generator.integers(low, low + 256, shape, kind))


def right_answer(problem: Generated) -> list[Array]:
    """NumPy's in f64 if there is an array form, and else that of plain C."""
    formula, source = problem.drawn.drawing.array, problem.drawn.c()
    samples = [x.ravel()[:64].tobytes() for x in problem.inputs]
    recipe = Path(inspect.getfile(formula)).read_text() if formula else ""
    path = CACHE / f"answer-{digest(source, samples, recipe)}.npz"
    if path.exists():
        with np.load(path) as saved:
            return list(saved.values())
    start = time.monotonic()
    if formula:
        wide = (x.astype("f8", copy=False) if x.dtype.kind == "f" else x for x in problem.inputs)
        copy_results(formula(np, *wide), problem.outputs)
    else:
        problem.c_contenders("C", [], Settings())[0].time(1)
    answer = [x.copy() for x in problem.outputs]
    if not formula or time.monotonic() - start > SLOW_SECONDS:
        with path.with_suffix(".part").open("wb") as file:
            np.savez(file, *answer)
        path.with_suffix(".part").replace(path)
    return answer


def build(name: Name, drawn: Drawn) -> Case:
    if which := name.number("twin", 0):
        drawn.kernels = dict([list(drawn.kernels.items())[which - 1]])
    inputs = [filled(name, x) for x in drawn.draw.inputs]
    outputs = [name.empty(x.shape, dtype(x.type)) for x in drawn.draw.outputs]
    kind, tensors = drawn.draw.outputs[-1].type, inputs + outputs
    problem = Generated(name.family, kind, {}, [*tensors], drawn, inputs, outputs)
    *earlier, last = right_answer(problem)
    tolerance = PIXEL_TOLERANCE if drawn.drawing.is_rounded else TOLERANCES.get(kind, 0)
    if kind == "f64":
        tolerance *= 100  # for differences of long sums
    is_arithmetic = drawn.drawing.operations > PEAK_INTENSITY * sum(x.nbytes for x in tensors)
    shared = Case(
        "",
        tensors,
        last,
        [problem],
        tolerance=tolerance,
        operations=drawn.drawing.operations * is_arithmetic,
        type=kind,
        earlier=earlier,
        hand="",
        is_timed=True,
        is_generated=True,
        # Plain C adds floats one by one, and OpenCV rounds in its own ways.
        peer_tolerance=PIXEL_TOLERANCE if kind == "u8" and drawn.drawing.opencv else 30 * tolerance,
    )
    first, *twins = (
        replace(
            shared,
            text=f"# {label}\n" * bool(label) + kernel.tn(f"k{i + 1}" if i else "k"),
            open_sizes=kernel.open_sizes(drawn.sizes),
            spelling=label,
        )
        for i, (label, kernel) in enumerate(drawn.kernels.items())
    )
    return replace(first, twins=twins)


def drawn_case(name: Name) -> Case:
    """drawn-FAMILY-KIND-nNUMBER, which the number draws; open, twin1 to twin3"""
    family, kind, *words = name.words
    drawn = draw_kernel(family, kind, int(name.digits("n", "0")), "open" in name)
    chosen = ("open", "malloc", f"n{name.digits('n', '')}", f"twin{name.digits('twin', '')}")
    if stale := [x for x in words if x not in (*drawn.draw.words, *chosen)]:
        raise ValueError(f"this number draws {'-'.join(drawn.draw.words)}, not {stale[0]}")
    return build(name, drawn)


def einsum_case(name: Name) -> Case:
    """einsum-ik.kj-ij-i64-j64-k64, in f64; float, open"""
    return build(name, einsum_kernel(name.words, "open" in name))


FAMILIES = {"drawn": drawn_case, "einsum": einsum_case}
