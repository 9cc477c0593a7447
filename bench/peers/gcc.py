"""Compiles a C function `void run(void *const *tensors)` for the target, and times it."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.case import Problem, Settings
from harness.linked import run
from harness.native import tenon

from .cached import link


def timer(
    source: str, flags: list[str], problem: Problem, settings: Settings
) -> Callable[[int], float]:
    machine = "native" if settings.target == "host" else settings.target
    with TemporaryDirectory() as folder:
        path = Path(folder) / "loop.c"
        path.write_text(source)
        options = ["-O3", f"-march={machine}", "-fPIC", *flags]
        run("gcc", *options, "-c", path, "-o", path.with_suffix(".o"))
        # Linking with -ffast-math would flush subnormals in the whole process.
        link(path.with_suffix(".so"), [path.with_suffix(".o")])
        library = ctypes.CDLL(str(path.with_suffix(".so")))
    addresses = [x.ctypes.data for x in problem.tensors if x is not None]
    tensors = (ctypes.c_void_p * len(addresses))(*addresses)
    return partial(tenon().bench_time, library.run, tensors)
