"""SciPy's calls for the programs. BLAS gets transposes, which are in its column-major order."""

from functools import lru_cache
from typing import Any

import numpy as np
from harness.case import Array, Problem, Settings
from harness.families.programs import Call, Formula, Tensors
from harness.race import Contender
from scipy import linalg, signal, sparse
from scipy.linalg import blas, lapack
from scipy.sparse import csgraph


@lru_cache(maxsize=1)
def matrix(t: Tensors) -> Any:
    return sparse.csr_array((t.values, t.columns, t.starts), (len(t.Y), len(t.X)))


def deriche(t: Tensors) -> Array:
    e = np.exp(-t.alpha)
    scale = (1 - e) ** 2 / (1 + 2 * t.alpha * e - e * e)
    poles = np.array([1, -2 * e, e * e], np.float32)
    forwards = np.array([1, e * (t.alpha - 1)], np.float32) * scale
    backwards = np.array([0, e * (t.alpha + 1), -e * e], np.float32) * scale
    image: Array = t.X
    for _ in range(2):
        after = signal.lfilter(backwards, poles, image[:, ::-1])[:, ::-1]
        image = (signal.lfilter(forwards, poles, image) + after).T
    return image


FORMULAS: dict[str, dict[str, Formula]] = {
    "polybench": {
        "gemm": lambda t: blas.dgemm(t.alpha, t.B.T, t.A.T, t.beta, t.C.T).T,
        "symm": lambda t: blas.dsymm(t.alpha, t.A.T, t.B.T, t.beta, t.C.T, side=1).T,
        "syrk": lambda t: blas.dsyrk(t.alpha, t.A.T, t.beta, t.C.T, trans=1).T,
        "syr2k": lambda t: blas.dsyr2k(t.alpha, t.A.T, t.B.T, t.beta, t.C.T, trans=1).T,
        "trmm": lambda t: blas.dtrmm(t.alpha, t.A.T, t.B.T, side=1, trans_a=1, diag=1).T,
        "cholesky": lambda t: lapack.dpotrf(t.A.T, lower=1)[0],
        "durbin": lambda t: linalg.solve_toeplitz(np.append(1, t.r[:-1]), -t.r, False),
        "lu": lambda t: lapack.dgetrf(t.A)[0],  # it finds no rows to swap
        "ludcmp": lambda t: lapack.dgesv(t.A, t.b)[2],
        "trisolv": lambda t: blas.dtrsv(t.L.T, t.b, trans=1),
        "deriche": deriche,
        "floyd_warshall": lambda t: csgraph.floyd_warshall(t.edges),
    },
    "loops": {
        "biquad": lambda t: signal.lfilter(t.b, t.a, t.X, axis=0),
        "csr_vector": lambda t: matrix(t) @ t.X,
        "csr_matrix": lambda t: matrix(t) @ t.X,
        "triangle_product": lambda t: blas.strmm(1, t.L.T, t.B.T, side=1).T,
        "triangle_solve": lambda t: blas.strsm(1, t.L.T, t.B.T, side=1).T,
        "cholesky": lambda t: lapack.spotrf(t.A.T, lower=1)[0].T,
    },
}


def contenders(problem: Problem, _settings: Settings) -> list[Contender]:
    if not isinstance(problem, Call) or problem.operation not in FORMULAS[problem.folder]:
        return []
    return [problem.contender("SciPy", FORMULAS[problem.folder][problem.operation])]
