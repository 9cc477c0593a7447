"""The tests that test_python.sh runs. Those for PyTorch and ml_dtypes are skipped without them."""

import ctypes
import gc
import importlib.util
import os
import re
import subprocess
import tempfile
import unittest
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_array_equal

import tenon
from tenon import _library, _tensors

SOURCE = Path(__file__).parent.parent
TEXT = """
kernel axpy(a: f32, X: f32[N]) -> (Y: f32[N]) { Y[i] += a * X[i] }
kernel pairs(X: i32[N + 2]) -> (Y: i32[N], S: i32[]) {
  Y[i] = X[i] + X[i + 2]
  S[] = sum(X[i] for i in N + 2)
}
kernel repeat(N: u8) -> (Y: u8[L]) { Y[i] = N }
kernel shared(K: f32[1]) -> (Y: f32[K]) { Y[i] = K[0] }
kernel stored(X: f32[M, 3] strides(row, 1))
    -> (A: f32[M, 3] strides(1, column) align(4096), B: f32[M, 3] strides(-4, 1),
        C: f32[M, 3] layout(MN -> MN2n)) {
  A[i, j] = X[i, j]; B[i, j] = X[i, j]; C[i, j] = X[i, j]
}
kernel weigh(X: f32[M, K], W: const f32[K] strides(s)) -> (Y: f32[M, K]) {
  Y[i, k] = X[i, k] * W[k]
}
kernel halves(a: bf16, b: f16) -> (Y: f32[2]) { Y[0] = f32(a); Y[1] = f32(b) }
kernel brain(X: bf16[2]) -> (Y: bf16[2]) { Y[i] = bf16(2 * f32(X[i])) }
"""


@cache
def kernel(name: str) -> tenon.Kernel:
    return tenon.compile(TEXT, name, threads=1)


def floats(*shape: int) -> np.ndarray:
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def needs(module: str) -> Any:
    return unittest.skipUnless(importlib.util.find_spec(module), f"needs {module}")


class Package(unittest.TestCase):
    def refused(self, text: str) -> Any:
        return self.assertRaisesRegex(tenon.Error, re.escape(text))

    def test_outputs_start_as_zeros_or_are_the_callers(self) -> None:
        y = kernel("axpy")(2, floats(3))
        assert_array_equal(y, np.array([2, 4, 6], np.float32), strict=True)
        self.assertIs(kernel("axpy")(0.5, floats(3), y), y)
        self.assertIs(kernel("axpy")(Y=y, X=floats(3), a=np.float64(1)), y)
        assert_array_equal(y, [3.5, 7, 10.5])
        self.assertEqual(kernel("axpy")(2, floats(0)).shape, (0,))

    def test_sizes_are_solved_or_named(self) -> None:
        y, total = kernel("pairs")(np.array([1, 2, 4, 8], np.int32))
        self.assertEqual((y.tolist(), total.shape, total), ([5, 10], (), 15))
        assert_array_equal(kernel("repeat")(255, L=2), [255, 255])
        assert_array_equal(kernel("shared")(floats(1), K=2), [1, 1])
        with self.refused("repeat: argument 'L' is missing, and the shapes do not determine it"):
            kernel("repeat")(1)
        with self.refused("pairs: argument 'Y' cannot have extent N = -1 in dimension 0"):
            kernel("pairs")(np.zeros(1, np.int32))

    def test_outputs_are_stored_as_declared(self) -> None:
        for rows in (5, 1, 0):
            x = floats(rows, 7)[:, 2:5]
            a, b, c = kernel("stored")(x)
            assert_array_equal(a, x)
            assert_array_equal(b, x)
            assert_array_equal(c, np.pad(x, ((0, 0), (0, 1))).reshape(rows, 2, 2))
            if rows == 5:
                self.assertEqual((a.strides, b.strides), ((4, 20), (-16, 4)))
                self.assertEqual(a.ctypes.data % 4096, 0)

    def test_read_only_arrays_are_inputs_only(self) -> None:
        x = np.frombuffer(floats(3).tobytes(), np.float32)
        assert_array_equal(kernel("axpy")(2, x), [2, 4, 6])
        with self.refused("axpy: argument 'Y' is an output, but is read-only"):
            kernel("axpy")(2, floats(3), x)

    def test_a_producer_from_before_dlpack_1(self) -> None:
        class Old:
            def __dlpack__(self) -> object:
                return floats(3).__dlpack__()

        assert_array_equal(kernel("axpy")(2, Old()), [2, 4, 6])

    def test_scalars_round_once(self) -> None:
        # Through f32, the first would land on a tie and round down.
        assert_array_equal(kernel("halves")(1 + 2**-8 + 2**-40, 0.1), [1 + 2**-7, np.float16(0.1)])
        assert_array_equal(kernel("halves")(-np.inf, np.nan), [-np.inf, np.nan])

    def test_const_inputs_are_prepared_once(self) -> None:
        weigh, x, w = tenon.compile(TEXT, "weigh", threads=1), floats(2, 3), floats(6)[::2]
        expected = x * w
        assert_array_equal(weigh(x, w), expected)
        prepared, single = weigh.prepare(w), weigh.prepare(W=floats(1))
        self.assertEqual(repr(prepared), "<kernel weigh(X: f32[M, K]) -> (Y: f32[M, K])>")
        w[:] = 0
        del weigh
        gc.collect()
        assert_array_equal(prepared(x), expected)
        assert_array_equal(single(floats(4, 1)), floats(4, 1))
        with self.refused("argument 'X' has extent 4 in dimension 1, but K is 3"):
            prepared(floats(2, 4))
        with self.refused("weigh: argument 'Y' overlaps 'X'"):
            prepared(x, x)
        with self.refused("axpy: has no const input to prepare"):
            kernel("axpy").prepare()

    def test_wrong_calls_write_nothing(self) -> None:
        x, y = floats(3), floats(3)
        cases: list[tuple[tuple[Any, ...], dict[str, Any], str]] = [
            ((2, x.astype(np.float64)), {}, "argument 'X' must have type f32, but has f64"),
            ((2, floats(4)), {}, "argument 'Y' has extent 3 in dimension 0, but N is 4"),
            ((2, floats(6)[::2]), {}, "argument 'X' must be dense"),
            ((2, [1, 2, 3]), {}, "argument 'X' must be an array, but has type list"),
            ((2, x.astype(">f4")), {}, "argument 'X' cannot be shared through DLPack"),
            (("2", x), {}, "argument 'a' must be a number, but is '2'"),
            ((2,), {}, "argument 'X' is missing"),
            ((2, x), {"a": 2}, "argument 'a' is given twice"),
            ((2, x), {"Z": 2}, "has no argument named 'Z'"),
            ((2, x, y, y), {}, "takes 3 arguments, but was given 4"),
        ]
        for values, named, text in cases:
            with self.refused(f"axpy: {text}"):
                kernel("axpy")(*values, **named, Y=y)
        assert_array_equal(y, x)
        for value in (256, -1, 1.5):
            with self.refused(f"argument 'N' must be an integer that fits u8, but is {value}"):
                kernel("repeat")(value, L=1)

    def test_options(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            fixed = tenon.compile(TEXT, "repeat", sizes={"L": 2}, cache=Path(folder))
            self.assertTrue(os.listdir(folder))
        assert_array_equal(fixed(7), [7, 7])
        cases: list[tuple[dict[str, Any], str]] = [
            ({"target": "abacus"}, "abacus"),
            ({"libraries": [SOURCE / "absent.so"]}, "absent.so"),
            ({"libraries": "one.so"}, "must be a list"),
            ({"sizes": {"Q": 1}}, "'Q'"),
            ({"sizes": {"L": 2**64}}, "'L' must be an integer that fits i64"),
            ({"sizes": {"L\0x": 1}}, "holds a null character"),
        ]
        for options, text in cases:
            with self.refused(text):
                tenon.compile(TEXT, "repeat", **options)

    def test_wrong_texts(self) -> None:
        with self.assertRaisesRegex(tenon.Error, "2:10: .*'Z'"):
            tenon.compile("kernel f() -> (Y: f32[1]) {\n  Y[i] = Z[i] }")
        with self.refused("several kernels\n  hint: name one of axpy, pairs"):
            tenon.compile(TEXT)
        with self.refused("no kernel named 'f'"):
            tenon.compile(TEXT, "f")
        with self.refused("the text has no kernel"):
            tenon.compile("")

    def test_structures_match_the_headers(self) -> None:
        lines = ["#include <tenon/infer.h>"]
        for name, mirror in vars(_library).items():
            if name.startswith("tn_"):
                facts = [f"sizeof({name}) == {ctypes.sizeof(mirror)}"]
                for field, _ in mirror._fields_:
                    facts.append(f"offsetof({name}, {field}) == {getattr(mirror, field).offset}")
                lines += [f'_Static_assert({fact}, "update _library.py");' for fact in facts]
        lines.append(f'_Static_assert(sizeof(DLTensor) == {ctypes.sizeof(_tensors.DLTensor)}, "");')
        command = [os.environ.get("CC", "cc"), f"-I{SOURCE}/include", "-fsyntax-only", "-xc", "-"]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)

    def test_the_manuals_examples(self) -> None:
        page = (SOURCE / "docs/python.md").read_text()
        examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        self.assertTrue(examples)
        exec("\n".join(examples), {})

    @needs("ml_dtypes")
    def test_bf16_in_numpy(self) -> None:
        import ml_dtypes

        x = floats(2).astype(ml_dtypes.bfloat16)
        y = kernel("brain")(x)
        self.assertEqual((y.dtype, y.tolist()), (x.dtype, [2, 4]))

    @needs("torch")
    def test_torch(self) -> None:
        import torch

        x = torch.tensor([1.0, 2.0])
        y = kernel("axpy")(2, x)
        self.assertTrue(torch.equal(y, 2 * x))
        self.assertIs(kernel("axpy")(torch.tensor(1.0), x, y), y)
        self.assertTrue(torch.equal(y, 3 * x))
        self.assertTrue(torch.equal(kernel("brain")(x.bfloat16()), 2 * x.bfloat16()))
        self.assertEqual(kernel("pairs")(torch.ones(3, dtype=torch.int32))[1].item(), 3)
        with self.refused("argument 'X' cannot be shared through DLPack"):
            kernel("axpy")(2, x.requires_grad_())


if __name__ == "__main__":
    unittest.main()
