"""Puts the micro-kernel of tile.c in the place of Tenon's own."""

import ctypes

from harness.case import SOURCES, Case, Settings

from .gcc import library


def schedule(case: Case, settings: Settings) -> str:
    """The intrinsic, and a schedule that names it and nothing else."""
    compiled = library((SOURCES / "peers/tile.c").read_text(), [], settings)
    ctypes.CDLL(compiled._name, ctypes.RTLD_GLOBAL)  # where the JIT looks for the function
    columns = ctypes.c_int.in_dll(compiled, "user_tile_columns").value
    stage = case.text.rpartition("-> (")[2].partition(":")[0]
    is_whole_statement = "= sum(" in case.text and "bias" not in case.text
    return f"""
intrinsic tile(a: f32[6, K] strides(lda, 1), b: f32[K, {columns}] strides(ldb, 1))
    -> (c: f32[6, {columns}] strides(ldc, 1)) order(k, m, n) extern(user_tile) {{
  c[m, n] += sum(a[m, k] * b[k, n] for k in K)
}}
schedule {case.kernel_name} {{ {stage}{"" if is_whole_statement else ".sum"}.tensorize(tile) }}
"""
