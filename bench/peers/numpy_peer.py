"""NumPy's math functions, writing into an array that exists, and its form of each program."""

import timeit
from functools import partial

from harness.case import Problem, Settings
from harness.functions import FUNCTIONS
from harness.programs import Call
from harness.race import Contender


def contenders(problem: Problem, _settings: Settings) -> list[Contender]:
    if isinstance(problem, Call):
        return [problem.contender("NumPy", problem.program.numpy)]
    function = FUNCTIONS.get(problem.operation)
    if not function or not function.numpy:
        return []
    call = partial(function.numpy, *problem.tensors[:-1], out=problem.tensors[-1])
    return [Contender("NumPy", "", timeit.Timer(call).timeit)]
