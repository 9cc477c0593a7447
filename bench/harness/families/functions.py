"""The family of cases that apply one math function to every element."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..case import Case, Name, Problem


class Function(NamedTuple):
    formula: str  # of x and perhaps y, in Tenon's language
    numpy: Callable[..., Any] | None  # takes `out`
    low: float
    high: float


def plain(name: str, low: float, high: float) -> Function:
    """NumPy lacks erf and erfc."""
    ufunc = getattr(np, {"round": "rint", "pow": "power"}.get(name, name), None)
    return Function(f"{name}(x, y)" if ufunc and ufunc.nin == 2 else f"{name}(x)", ufunc, low, high)


def power(exponent: float) -> Function:
    return Function(f"pow(x, {exponent})", lambda x, out: np.power(x, exponent, out=out), 0.1, 10)


RANGES = {
    "exp exp2 expm1 sinh cosh tanh erf erfc": (-5, 5),
    "log log2 log10 log1p rsqrt": (0.01, 100),
    "sin cos tan atan atan2 cbrt floor ceil round trunc": (-100, 100),
    "asin acos": (-1, 1),
    "pow": (0.1, 4),
}
FUNCTIONS = {name: plain(name, *ends) for names, ends in RANGES.items() for name in names.split()}
FUNCTIONS |= {"square": power(2), "cube": power(3), "root": power(0.5), "gamma": power(2.2)}
FUNCTIONS["rsqrt"] = FUNCTIONS["rsqrt"]._replace(
    numpy=lambda x, out: np.reciprocal(np.sqrt(x, out=out), out=out)
)


def apply(name: Name) -> Case:
    """apply-FUNCTION-ROWSxCOLUMNS, with f32 or f64"""
    which, kind, count = name.words[0], name.choice("f32", "f64"), math.prod(name.shape)
    if which not in FUNCTIONS:
        raise ValueError(f"the functions are {', '.join(FUNCTIONS)}")
    function, dtype = FUNCTIONS[which], np.float32 if kind == "f32" else np.float64
    operands = ["x", "y"] if "y)" in function.formula else ["x"]
    inputs = [
        name.place(name.generator.uniform(function.low, function.high, count).astype(dtype))
        for _ in operands
    ]
    output, expected = name.empty([count], dtype), np.empty(count)
    if function.numpy:
        function.numpy(*(x.astype(float) for x in inputs), out=expected)
    else:
        expected[:] = [getattr(math, which)(x) for x in inputs[0]]
    parameters = ", ".join(f"{x}: {kind}[{count}]" for x in operands)
    formula = function.formula.replace("(x", "(x[i]").replace("y)", "y[i])")
    text = f"kernel apply({parameters}) -> (z: {kind}[{count}]) {{ z[i] = {formula} }}\n"
    problem = Problem(which, kind, {"count": count}, [*inputs, output])
    tolerance = 1e-6 if kind == "f32" else 1e-14
    return Case(text, [*inputs, output], expected, [problem], tolerance=tolerance, type=kind)


FAMILIES = {"apply": apply}
