"""A program as plain C loops, from the plain.h in its folder or from the generator."""

from harness.case import SOURCES, Problem, Settings
from harness.families.generated import Generated
from harness.families.programs import Call
from harness.race import Contender

from .gcc import library, timer

SCALARS = {"float32": "float", "float64": "double", "int64": "int64_t"}


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    return compiled(problem, "C", [], settings)


def compiled(problem: Problem, peer: str, flags: list[str], settings: Settings) -> list[Contender]:
    """gcc knows the sizes only where Tenon does."""
    if isinstance(problem, Generated):
        return problem.c_contenders(peer, flags, settings)
    if not isinstance(problem, Call):
        return []
    hidden = "(volatile int64_t){{{}}}" if problem.is_open else "{}"
    arguments = [hidden.format(size) for size in problem.sizes.values()]
    for i, x in enumerate((problem.inputs | problem.outputs).values()):
        arguments.append(f"t[{i}]" if x.ndim else f"*({SCALARS[x.dtype.name]} *)t[{i}]")
    source = (SOURCES / problem.folder / "plain.h").read_text()
    source += f"void run(void *const *t) {{ {problem.operation}({', '.join(arguments)}); }}\n"
    return [Contender(peer, "", timer(library(source, flags, settings).run, problem.tensors))]
