"""OpenCV's calls for the programs and generated kernels on images."""

import timeit
from functools import partial
from typing import Any

import cv2
from harness.case import Problem, Settings
from harness.families.generated import Generated
from harness.families.programs import Call, Formula, Tensors
from harness.race import Contender


def histogram(t: Tensors) -> Any:
    return cv2.calcHist([t.I], [0], None, [256], [0, 256]).ravel()


FORMULAS: dict[str, Formula] = {
    "integral": lambda t: cv2.integral(t.I, t.S),
    "histogram": histogram,
}


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    cv2.setNumThreads(settings.threads)
    if isinstance(problem, Generated) and problem.drawn.drawing.opencv:
        call = partial(problem.drawn.drawing.opencv, cv2, *problem.inputs, *problem.outputs)
        return [Contender("OpenCV", "", timeit.Timer(call).timeit, pool="OpenCV")]
    if not isinstance(problem, Call) or problem.operation not in FORMULAS:
        return []
    return [problem.contender("OpenCV", FORMULAS[problem.operation])]
