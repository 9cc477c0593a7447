"""A C loop over a math function, which gcc vectorizes with calls of glibc's libmvec."""

from harness.case import Problem, Settings
from harness.families.functions import FUNCTIONS
from harness.race import Contender

from .gcc import library, timer

LOOP = """\
#include <math.h>
#define round nearbyint
#define roundf nearbyintf
#define rsqrt(x) (1 / sqrt(x))
#define rsqrtf(x) (1 / sqrtf(x))

void run(void *const *tensors) {{
    const {type} *xs = tensors[0], *ys = tensors[1];
    {type} *restrict out = tensors[{output}];
    for (int i = 0; i < {count}; i++) {{
        {type} x = xs[i], y = ys[i];
        out[i] = {formula};
    }}
}}
"""


def contender(problem: Problem, settings: Settings, bits: int) -> Contender:
    is_f32 = problem.type == "f32"
    source = LOOP.format(
        type="float" if is_f32 else "double",
        output=len(problem.tensors) - 1,
        count=problem.sizes["count"],
        formula=FUNCTIONS[problem.operation].formula.replace("(", "f(" if is_f32 else "("),
    )
    flags = ["-ffast-math"] + [f"-mprefer-vector-width={bits}"] * bool(bits)
    time = timer(library(source, flags, settings).run, problem.tensors)
    return Contender("libmvec", f"{bits} bits" if bits else "", time)


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    """gcc may prefer half of an AVX-512 register, so it runs with each width."""
    if problem.operation not in FUNCTIONS:
        return []
    widths = (256, 512) if settings.uses_avx512 else (0,)
    return [contender(problem, settings, bits) for bits in widths]
