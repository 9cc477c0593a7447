"""NumPy's math functions, writing into an array that exists, and its form of each kernel."""

import time
import timeit
from functools import partial
from typing import Literal

import numpy as np
from harness.case import Array, Problem, Settings
from harness.families.functions import FUNCTIONS
from harness.families.generated import Generated
from harness.families.programs import Call, copy_results, results
from harness.race import Contender


def array_form(problem: Generated) -> list[Contender]:
    drawing = problem.drawn.drawing
    if not drawing.array:
        return []
    formula = partial(drawing.array, np, *problem.inputs)
    order: Literal["K", "C"] = "K" if drawing.in_any_layout else "C"
    last = None

    def run() -> tuple[Array, ...]:
        return tuple(np.asarray(x, order=order) for x in results(formula()))

    def time_runs(count: int) -> float:
        nonlocal last
        start = time.perf_counter()
        for _ in range(count):
            last = None  # so that its memory can be used again
            last = run()
        return time.perf_counter() - start

    def finish() -> None:
        copy_results(last, problem.outputs)

    return [Contender("NumPy", "", time_runs, finish, pool="NumPy")]


def contenders(problem: Problem, _settings: Settings) -> list[Contender]:
    if isinstance(problem, Generated):
        return array_form(problem)
    if isinstance(problem, Call):
        return [problem.contender("NumPy", problem.program.numpy)]
    function = FUNCTIONS.get(problem.operation)
    if not function or not function.numpy:
        return []
    call = partial(function.numpy, *problem.tensors[:-1], out=problem.tensors[-1])
    return [Contender("NumPy", "", timeit.Timer(call).timeit)]
