"""A family makes a case from its name: a kernel, its inputs and the right answer.

Each is a function, whose docstring `--help` prints, in the order of this table."""

from . import conv, functions, gemm, generated, loops, movement, pipelines, polybench, quantized

FAMILIES = {
    **gemm.FAMILIES,
    **conv.FAMILIES,
    **pipelines.FAMILIES,
    **movement.FAMILIES,
    **functions.FAMILIES,
    **polybench.FAMILIES,
    **loops.FAMILIES,
    **generated.FAMILIES,
    **quantized.FAMILIES,
}
