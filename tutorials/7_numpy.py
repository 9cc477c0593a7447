"""Calling a kernel from NumPy through DLPack, with nothing but ctypes. No data is copied.

Usage: python3 7_numpy.py [PATH/libtenon.so]
"""

import ctypes
import sys
from ctypes import POINTER, c_char, c_char_p, c_int, c_void_p, py_object

import numpy as np

tenon = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libtenon.so")
for name, result, arguments in [
    ("tn_kernel_parse", c_void_p, [c_char_p]),
    ("tn_kernel_free", None, [c_void_p]),
    ("tn_error", c_char_p, [c_void_p]),
    ("tn_jit", c_void_p, [c_void_p, c_void_p]),
    ("tn_module_free", None, [c_void_p]),
    ("tn_call", c_int, [c_void_p, POINTER(c_void_p), c_int, c_void_p]),
]:
    function = getattr(tenon, name)
    function.restype, function.argtypes = result, arguments

open_capsule = ctypes.pythonapi.PyCapsule_GetPointer
open_capsule.restype, open_capsule.argtypes = c_void_p, [py_object, c_char_p]


class CallError(ctypes.Structure):
    _fields_ = (("argument", c_int), ("text", c_char * 252))


class Kernel:
    """A compiled kernel, called with its inputs and then its outputs."""

    def __init__(self, source: str) -> None:
        kernel = tenon.tn_kernel_parse(source.encode())
        self.module = tenon.tn_jit(kernel, None)
        error = tenon.tn_error(kernel)
        tenon.tn_kernel_free(kernel)
        if not self.module:
            raise ValueError(error.decode())

    def __del__(self) -> None:
        tenon.tn_module_free(self.module)

    def __call__(self, *arrays: np.ndarray) -> None:
        # A capsule holds a DLManagedTensor, which starts with the DLTensor that Tenon takes.
        capsules = [array.__dlpack__() for array in arrays]
        tensors = (c_void_p * len(arrays))(*(open_capsule(c, b"dltensor") for c in capsules))
        error = CallError()
        if tenon.tn_call(self.module, tensors, len(arrays), ctypes.byref(error)):
            raise ValueError(error.text.decode())


def main() -> None:
    # M, N and the row stride come from the arrays, at each call.
    softmax = Kernel("""
        kernel softmax(X: f32[M, N] strides(row, 1)) -> (Y: f32[M, N]) {
          top[i in M] = max(X[i, j] for j in N)
          E[i in M, j in N] = exp(X[i, j] - top[i])
          total[i in M] = sum(E[i, j] for j in N)
          Y[i, j] = E[i, j] / total[i]
        }""")

    x = np.random.default_rng(0).standard_normal((8, 100), dtype=np.float32)[::2, 10:87]
    y = np.empty(x.shape, np.float32)
    softmax(x, y)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)
    print("softmax of a", x.shape, "view agrees with NumPy")

    try:
        softmax(x.astype(np.float64), y)
    except ValueError as error:
        print("A wrong argument is refused:", error)
    else:
        sys.exit("an f64 array was accepted")


if __name__ == "__main__":
    main()
