"""Compiles C functions like `void run(void *const *tensors)` for the target, and times them."""

import ctypes
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness.case import CACHE, Array, Settings, digest
from harness.linked import run
from harness.native import tenon


def library(source: str, flags: list[str], settings: Settings) -> ctypes.CDLL:
    machine = "native" if settings.target == "host" else settings.target
    # With -ffast-math, the start files would flush subnormals in the whole process.
    options = ["-O3", f"-march={machine}", "-fPIC", "-shared", "-nostartfiles", *flags]
    path = CACHE / f"gcc-{digest(source, options)}.so"
    if not path.exists():
        with TemporaryDirectory(dir=CACHE) as folder:
            loops = Path(folder) / "loops.c"
            loops.write_text(source)
            run("gcc", *options, loops, "-lm", "-o", loops.with_suffix(".so"))
            loops.with_suffix(".so").replace(path)
    return ctypes.CDLL(str(path.resolve()))


def timer(function: Any, tensors: Iterable[Array | None]) -> Callable[[int], float]:
    arrays = [x for x in tensors if x is not None]
    addresses = (ctypes.c_void_p * len(arrays))(*(x.ctypes.data for x in arrays))

    def time(count: int, _borrowed: object = arrays) -> float:
        return float(tenon().bench_time(function, addresses, count))

    return time
