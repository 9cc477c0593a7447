"""Plain C loops, with -ffast-math."""

from harness.case import Problem, Settings
from harness.race import Contender

from .c_peer import compiled


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    return compiled(problem, "fastC", ["-ffast-math"], settings)
