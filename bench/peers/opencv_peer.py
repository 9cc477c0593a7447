"""OpenCV's calls for the programs on images."""

from typing import Any

import cv2
from harness.case import Problem, Settings
from harness.programs import Call, Formula, Tensors
from harness.race import Contender


def histogram(t: Tensors) -> Any:
    return cv2.calcHist([t.I], [0], None, [256], [0, 256]).ravel()


FORMULAS: dict[str, Formula] = {
    "integral": lambda t: cv2.integral(t.I, t.S),
    "histogram": histogram,
}


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    if not isinstance(problem, Call) or problem.operation not in FORMULAS:
        return []
    cv2.setNumThreads(settings.threads)
    return [problem.contender("OpenCV", FORMULAS[problem.operation])]
