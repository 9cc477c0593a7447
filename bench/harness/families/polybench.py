"""PolyBench's 30 computations in NumPy. The kernels are in bench/polybench."""

import numpy as np

from ..case import Array, Case, Name
from .programs import Program, Tensors, build, dominant, positive_definite, relax


def gemver(t: Tensors) -> tuple[Array, ...]:
    updated = t.A + np.stack([t.u1, t.u2], 1) @ np.stack([t.v1, t.v2])
    x = t.beta * (t.y @ updated) + t.z
    return updated, x, t.alpha * (updated @ x)


def update_lower(t: Tensors, product: Array) -> Array:
    return np.where(np.tri(len(t.C), dtype=bool), t.alpha * product + t.beta * t.C, t.C)


def durbin(t: Tensors) -> Array:
    lags = np.arange(len(t.r))
    return np.linalg.solve(np.append(1, t.r)[abs(lags[:, None] - lags)], -t.r)


def weak_correlations(t: Tensors, _name: Name) -> None:
    t.r[...] /= 2 * len(t.r)


def gramschmidt(t: Tensors) -> tuple[Array, ...]:
    q, r = np.linalg.qr(t.A)
    signs = np.sign(r.diagonal())
    return q * signs, r * signs[:, None]


def lu(t: Tensors) -> Array:
    """Doolittle's order: a row of U, then a column of L."""
    f: Array = t.A.copy()
    for k in range(len(f)):
        f[k, k:] -= f[k, :k] @ f[:k, k:]
        f[k + 1 :, k] = (f[k + 1 :, k] - f[k + 1 :, :k] @ f[:k, k]) / f[k, k]
    return f


def deriche(t: Tensors) -> Array:
    """A convolution with the filter's impulse response, which has a closed form."""

    def response(size: int) -> Array:
        distance = abs(np.arange(size)[:, None] - np.arange(size))
        e = np.exp(-t.alpha.item())
        scale = (1 - e) ** 2 / (1 + 2 * t.alpha * e - e * e)
        return scale * (1 + t.alpha * distance) * e**distance

    return response(t.X.shape[0]) @ t.X @ response(t.X.shape[1])


def floyd_warshall(t: Tensors) -> Array:
    lengths: Array = t.edges.copy()
    for k in range(len(lengths)):
        np.minimum(lengths, lengths[:, k, None] + lengths[k], out=lengths)
    return lengths


def graph(t: Tensors, _name: Name) -> None:
    t.edges[...] += 1
    np.fill_diagonal(t.edges, 0)


def nussinov(t: Tensors) -> Array:
    """A diagonal at a time."""
    size = len(t.bases)
    pairs = np.zeros((size, size), np.int32)
    for d in range(2, size):
        i = np.arange(size - d)
        closed = pairs[i + 1, i + d - 1] + (t.bases[i] + t.bases[i + d] == 3)
        k = i + np.arange(d)[:, None]
        pairs[i, i + d] = np.maximum(closed, (pairs[i, k] + pairs[k + 1, i + d]).max(0))
    return pairs


def strand(t: Tensors, _name: Name) -> None:
    t.bases[...] %= 4


def adi(t: Tensors) -> Array:
    """Each half step multiplies by the inverse of its system, and transposes."""
    grid: Array = t.X.copy()
    size = len(grid)
    system = (1 + 2 * t.r) * np.eye(size) - t.r * (np.eye(size, k=1) + np.eye(size, k=-1))
    system[[0, -1]] = np.eye(size)[[0, -1]]
    inverse = np.linalg.inv(system)
    for _ in range(2 * t.steps):
        inner = grid[1:-1, 1:-1]
        inner += t.r * (grid[1:-1, :-2] - 2 * inner + grid[1:-1, 2:])
        grid[:, 1:-1] = inverse @ grid[:, 1:-1]
        grid = grid.T
    return grid


def fdtd_2d(t: Tensors) -> tuple[Array, ...]:
    ex, ey, hz = t.Ex0.copy(), t.Ey0.copy(), t.Hz0.copy()
    for value in t.source:
        ey[0] = value
        ey[1:] -= 0.5 * np.diff(hz, axis=0)
        ex[:, 1:] -= 0.5 * np.diff(hz, axis=1)
        hz[:-1, :-1] -= 0.7 * (np.diff(ex[:-1], axis=1) + np.diff(ey[:, :-1], axis=0))
    return ex, ey, hz


def seidel_2d(t: Tensors) -> Array:
    """The points with one value of 2i + j do not depend on each other."""
    size, grid = len(t.X), t.X.flatten()
    around = (size * np.arange(-1, 2)[:, None] + np.arange(-1, 2)).reshape(9, 1)
    i, j = np.mgrid[1 : size - 1, 1 : size - 1]
    fronts = [(size * i + j)[2 * i + j == front] for front in range(3, 3 * size - 5)]
    for points in fronts * int(t.steps):
        grid[points] = grid[points + around].mean(0)
    return grid.reshape(size, size)


PROGRAMS = {
    "gemm": Program(lambda t: t.alpha * (t.A @ t.B) + t.beta * t.C),
    "gemver": Program(gemver),
    "gesummv": Program(lambda t: t.alpha * (t.A @ t.x) + t.beta * (t.B @ t.x)),
    "symm": Program(lambda t: t.alpha * (np.tril(t.A) + np.tril(t.A, -1).T) @ t.B + t.beta * t.C),
    "syrk": Program(lambda t: update_lower(t, t.A @ t.A.T)),
    "syr2k": Program(lambda t: update_lower(t, t.A @ t.B.T + t.B @ t.A.T)),
    "trmm": Program(lambda t: t.alpha * (t.B + np.tril(t.A, -1).T @ t.B)),
    "mm2": Program(lambda t: t.alpha * (t.A @ t.B) @ t.C + t.beta * t.D),
    "mm3": Program(lambda t: np.matmul(t.A @ t.B, t.C @ t.D, out=t.E)),
    "atax": Program(lambda t: (t.A @ t.x) @ t.A),
    "bicg": Program(lambda t: (t.A @ t.p, t.r @ t.A)),
    "doitgen": Program(lambda t: np.matmul(t.A, t.C, out=t.B)),
    "mvt": Program(lambda t: (t.x1 + t.A @ t.y1, t.x2 + t.y2 @ t.A)),
    "cholesky": Program(lambda t: np.linalg.cholesky(t.A), positive_definite),
    "durbin": Program(durbin, weak_correlations),
    "gramschmidt": Program(gramschmidt),
    "lu": Program(lu, lambda t, _: dominant(t.A)),
    "ludcmp": Program(lambda t: np.linalg.solve(t.A, t.b), lambda t, _: dominant(t.A)),
    "trisolv": Program(lambda t: np.linalg.solve(np.tril(t.L), t.b), lambda t, _: dominant(t.L)),
    "covariance": Program(lambda t: np.cov(t.X, rowvar=False)),
    "correlation": Program(lambda t: np.corrcoef(t.X, rowvar=False)),
    "deriche": Program(deriche),
    "floyd_warshall": Program(floyd_warshall, graph),
    "nussinov": Program(nussinov, strand),
    "adi": Program(adi),
    "fdtd_2d": Program(fdtd_2d),
    "heat_3d": Program(lambda t: relax(t.X, t.steps, 0.25, 0.125)),
    "jacobi_1d": Program(lambda t: relax(t.X, t.steps, 1 / 3, 1 / 3)),
    "jacobi_2d": Program(lambda t: relax(t.X, t.steps, 0.2, 0.2)),
    "seidel_2d": Program(seidel_2d),
}


def polybench(name: Name) -> Case:
    """polybench-PROGRAM, with each size and integer as in -N100-steps20; open"""
    return build(name, PROGRAMS)


FAMILIES = {"polybench": polybench}
