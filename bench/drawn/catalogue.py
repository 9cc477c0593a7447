"""The names of drawn kernels, and the kernels that they stand for. Needs no build of Tenon."""

import itertools
import math
import re
from dataclasses import dataclass
from pathlib import Path

from .draw import Draw, Drawing
from .families import FAMILIES
from .families.contractions import einsum
from .kernel import PRELUDE, Kernel
from .terms import Term

KINDS = [(family, kind) for family, kinds in FAMILIES.items() for kind in kinds]
MOST_TWINS = 3
LARGE_EINSUM = 10**9  # points in the loop nest of its one sum


@dataclass
class Drawn:
    """A finished drawing, with the spellings that were chosen to race."""

    draw: Draw
    drawing: Drawing
    kernels: dict[str, Kernel]  # by the label of the spelling

    @property
    def sizes(self) -> dict[str, Term]:
        return {letter.upper(): size for letter, size in self.draw.extents.items()}

    def c(self) -> str:
        """Defines `run0`, `run1` and so on."""
        kernels = enumerate(self.kernels.values())
        return PRELUDE + "".join(x.c(f"run{i}", self.sizes) for i, x in kernels)


def finish(d: Draw, drawing: Drawing) -> Drawn:
    labels = d.sample(list(drawing.spellings), min(MOST_TWINS, len(drawing.spellings)))
    kernels = {
        x: Kernel(d.inputs, d.outputs, y) for x, y in drawing.spellings.items() if x in labels
    }
    return Drawn(d, drawing, kernels)


def draw_kernel(family: str, kind: str, number: int, is_open: bool = False) -> Drawn:
    functions = {x.__name__: x for x in FAMILIES.get(family, [])}
    if kind not in functions:
        what, choices = ("kinds", list(functions)) if functions else ("families", list(FAMILIES))
        raise ValueError(f"the {what} are {', '.join(choices)}")
    d = Draw(f"{kind} {number}", is_open)
    drawing = functions[kind](d)
    d.tell("x".join(map(str, d.inputs[0].shape)))
    return finish(d, drawing)


def drawn_names(d: Draw, count: int = 300) -> list[str]:
    """Every seed has as many of each kind."""
    names = []
    for family, kind in itertools.islice(itertools.cycle(KINDS), count):
        number = d.randrange(10**6)
        words = draw_kernel(family, kind.__name__, number).draw.words
        names.append("-".join(["drawn", family, kind.__name__, *words, f"n{number}"]))
    return sorted(names)


def einsum_kernel(words: list[str], is_open: bool) -> Drawn:
    """The words are the operands, the result and the sizes, as in `ik.kj ij i8 j8 k8`."""
    operands, result = words[0].split("."), words[1]
    sizes = {x[0]: int(x[1:]) for x in words[2:] if re.fullmatch(r"[a-z]\d+", x)}
    letters = dict.fromkeys("".join(operands) + result)
    if missing := [x for x in letters if x not in sizes]:
        raise ValueError(f"it needs a size for {missing[0]}, as in -{missing[0]}20")
    d = Draw(0, is_open)
    d.set(**{x: sizes[x] for x in letters})
    drawing = einsum(d, operands, result, "f32" if "float" in words[2:] else "f64")
    drawing.in_any_layout = True
    return finish(d, drawing)


def einsum_names(size: str) -> list[str]:
    """The `small` or the `large` ones."""
    names = []
    for line in Path(__file__).with_name("einsums.txt").read_text().splitlines():
        if not line.startswith("#"):
            group, *words = line.split()
            is_large = math.prod(int(x[1:]) for x in words[2:]) > LARGE_EINSUM
            if is_large == (size == "large"):
                names.append("-".join(["einsum", *words, group, size]))
    return names
