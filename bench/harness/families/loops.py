"""Scans, scatters, sparse products and solvers in NumPy. The kernels are in bench/loops."""

import numpy as np

from ..case import Array, Case, Name
from .programs import Program, Tensors, build, dominant, positive_definite, relax


def integral(t: Tensors) -> Array:
    t.S[0] = t.S[:, 0] = 0
    np.cumsum(t.I.cumsum(1, dtype=np.int32), 0, out=t.S[1:, 1:])
    return t.S


def biquad(t: Tensors) -> Array:
    x = np.pad(t.X, ((2, 0), (0, 0)))
    y = np.pad(t.b[0] * x[2:] + t.b[1] * x[1:-1] + t.b[2] * x[:-2], ((2, 0), (0, 0)))
    for now in range(2, len(y)):
        y[now] -= t.a[1] * y[now - 1] + t.a[2] * y[now - 2]
    return y[2:]


def stable_filter(t: Tensors, _name: Name) -> None:
    t.a[...] = 1, -1.2, 0.5


def segment_ids(t: Tensors) -> Array:
    t.Y.fill(0)
    np.add.at(t.Y, t.ids, t.X)
    return t.Y


def random_ids(t: Tensors, name: Name) -> None:
    t.ids[...] = name.generator.integers(len(t.Y), size=len(t.ids))


def divide(starts: Array, total: int, name: Name) -> None:
    """Into runs of one length, or, if `skewed`, of lengths that follow Zipf's law.

    None is empty, since `reduceat` would not give it 0."""
    count = len(starts) - 1
    if total < count:
        raise ValueError("each row or segment needs an element")
    weights = 1 / (1 + name.generator.permutation(count)) if "skewed" in name else np.ones(count)
    shares = np.append(0, weights.cumsum()) / weights.sum()
    starts[...] = np.arange(count + 1) + np.rint(shares * (total - count))


def sparse_matrix(t: Tensors, name: Name) -> None:
    divide(t.starts, len(t.values), name)
    columns = name.generator.integers(len(t.X), size=len(t.values))
    rows = np.repeat(np.arange(len(t.Y)), np.diff(t.starts))
    t.columns[...] = columns[np.lexsort((columns, rows))]


def sparse_product(t: Tensors) -> Array:
    return np.add.reduceat((t.X[t.columns].T * t.values).T, t.starts[:-1], out=t.Y)


def append(t: Tensors) -> Array:
    """The other rows must keep the bits that every output starts with."""
    t.Cache[:, t.at : t.at + t.K.shape[1]] = t.K
    return t.Cache


PROGRAMS = {
    "cumsum_down": Program(lambda t: np.cumsum(t.X, 0, out=t.Y)),
    "cumsum_along": Program(lambda t: np.cumsum(t.X, 1, out=t.Y)),
    "integral": Program(integral),
    "biquad": Program(biquad, stable_filter),
    "histogram": Program(lambda t: np.bincount(t.I.ravel(), minlength=256)),
    "segment_ids": Program(segment_ids, random_ids),
    "segment_runs": Program(
        lambda t: np.add.reduceat(t.X, t.starts[:-1], out=t.Y),
        lambda t, name: divide(t.starts, len(t.X), name),
    ),
    "csr_vector": Program(sparse_product, sparse_matrix),
    "csr_matrix": Program(sparse_product, sparse_matrix),
    "triangle_product": Program(lambda t: np.matmul(np.tril(t.L), t.B, out=t.C)),
    "triangle_solve": Program(
        lambda t: np.linalg.solve(np.tril(t.L), t.B), lambda t, _: dominant(t.L)
    ),
    "cholesky": Program(lambda t: np.linalg.cholesky(t.A, upper=True), positive_definite),
    "heat_1d": Program(lambda t: relax(t.X, t.steps, 0.5, 0.25)),
    "heat_2d": Program(lambda t: relax(t.X, t.steps, 0.5, 0.125)),
    "append": Program(append),
}


def loops(name: Name) -> Case:
    """loops-PROGRAM, likewise; skewed"""
    return build(name, PROGRAMS)


FAMILIES = {"loops": loops}
