"""Tenon's kernels on NumPy and PyTorch arrays.

>>> double = tenon.compile("kernel twice(X: f32[N]) -> (Y: f32[N]) { Y[i] = 2 * X[i] }")
>>> double(np.ones(3, np.float32))
array([2., 2., 2.], dtype=float32)
"""

from ._kernel import Kernel, compile
from ._library import Error

__all__ = ["Error", "Kernel", "compile"]
