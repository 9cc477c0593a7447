"""A generated kernel's plain C loops, with -ffast-math."""

from harness.case import Problem, Settings
from harness.generated import Generated
from harness.race import Contender


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    if not isinstance(problem, Generated):
        return []
    return problem.c_contenders("fastC", ["-ffast-math"], settings)
