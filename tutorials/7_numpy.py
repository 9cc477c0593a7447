"""Calling kernels on NumPy arrays. No data is copied.

Install the package from the checkout first: pip install ./python
"""

import sys

import numpy as np

import tenon


def main() -> None:
    random = np.random.default_rng(0)

    # M, N and the row stride come from X, at each call. Y is allocated to fit.
    softmax = tenon.compile("""
        kernel softmax(X: f32[M, N] strides(row, 1)) -> (Y: f32[M, N]) {
          top[i in M] = max(X[i, j] for j in N)
          E[i in M, j in N] = exp(X[i, j] - top[i])
          total[i in M] = sum(E[i, j] for j in N)
          Y[i, j] = E[i, j] / total[i]
        }""")
    x = random.standard_normal((8, 100), dtype=np.float32)[::2, 10:87]
    y = softmax(x)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)
    print("softmax of a", x.shape, "view agrees with NumPy")

    # prepare does the work on a const input, such as packing it, once for all calls.
    linear = tenon.compile(
        """kernel linear(X: f32[M, K], W: const f32[K, N], scale: f32) -> (Y: f32[M, N]) {
             Y[i, j] = scale * sum(X[i, k] * W[k, j] for k in K)
           }""",
        sizes={"M": 4, "K": 77, "N": 16},
    )
    w = random.standard_normal((77, 16), dtype=np.float32)
    layer = linear.prepare(W=w)
    np.testing.assert_allclose(layer(y, scale=0.5), 0.5 * y @ w, atol=1e-5)
    print(layer, "agrees too")

    try:
        softmax(x.astype(np.float64))
    except tenon.Error as error:
        print("A wrong argument is refused:", error)
    else:
        sys.exit("an f64 array was accepted")


if __name__ == "__main__":
    main()
