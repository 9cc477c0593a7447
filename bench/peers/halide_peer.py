"""Halide, under each of its CPU autoschedulers. Pipelines are compiled ahead and timed from C."""

import ctypes
import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from ctypes import POINTER, c_int32, c_uint8, c_uint16, c_uint64, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import halide as hl
from harness import native
from harness.case import CACHE, Array, Problem, Settings
from harness.race import Contender

from .cached import library_path, link

PATIENCE = 60  # seconds of processor time for one pipeline

Sizes = dict[str, int]
x, y, c, n = (hl.Var(name) for name in "xycn")


class Way(NamedTuple):
    autoscheduler: str
    cores: int  # that it plans for

    def __str__(self) -> str:
        return f"{self.autoscheduler} for {self.cores}"


def quick_ways(settings: Settings) -> list[Way]:
    return [Way("Mullapudi2016", settings.threads), Way("Li2018", settings.threads)]


def ways(settings: Settings) -> list[Way]:
    """Plans for the default of 16 cores are often the fastest, even on one."""
    searches = [Way("Adams2019", 16), Way("Adams2019", max(2, settings.threads))]
    return [*searches, Way("Mullapudi2016", 16), *quick_ways(settings)]


def define(*axes: Any) -> Callable[[Any], Any]:
    """define(x, y)(value) is a new Func. Halide's indices run from the innermost."""

    def function(value: Any) -> Any:
        result = hl.Func()
        result[axes] = value
        return result

    return function


def total(axes: tuple[Any, ...], start: Any, term: Any) -> Any:
    """As an update, which autoschedulers can tile, unlike hl.sum."""
    result = define(*axes)(start)
    result[axes] += term
    return define(*axes)(result[axes])


def gemm(z: Sizes, a: Any, b: Any, bias: Any = None) -> Any:
    k, batch = hl.RDom([(0, z["K"])]).x, (n,) * (a.dimensions() - 2)
    left = a[(y, k, *batch) if z["transpose_a"] else (k, y, *batch)]
    right = b[(k, x, *batch) if z["transpose_b"] else (x, k, *batch)]
    return total((x, y, *batch), 0.0 if bias is None else bias[x], left * right)


def conv(z: Sizes, image: Any, weights: Any, bias: Any) -> Any:
    def ordered(channel: Any, column: Any, row: Any) -> tuple[Any, ...]:
        return (column, row, channel, n) if z["is_nchw"] else (channel, column, row, n)

    inputs, outputs = z["C"] // z["groups"], z["K"] // z["groups"]
    r = hl.RDom([(0, z["R"])] * 2 if inputs == 1 else [(0, inputs), (0, z["R"]), (0, z["R"])])
    depth, across, down = (0, r.x, r.y) if inputs == 1 else (r.x, r.y, r.z)
    inside = [(0, extent) for extent in ordered(z["C"], z["W"], z["H"])[:3]] + [(0, z["N"])]
    padded = hl.BoundaryConditions.constant_exterior(image, 0.0, inside) if z["pad"] else image
    channel = depth if z["groups"] == 1 else c // outputs * inputs + depth
    column = x * z["stride"] + across * z["dilation"] - z["pad"]
    row = y * z["stride"] + down * z["dilation"] - z["pad"]
    term = padded[ordered(channel, column, row)] * weights[c, depth, across, down]
    return total(ordered(c, x, y), bias[c], term)


def powers_and_sums(scores: Any, length: int, *rows: Any) -> tuple[Any, Any]:
    j = hl.RDom([(0, length)]).x
    top = define(*rows)(hl.f32(-3e38))
    top[rows] = hl.max(top[rows], scores[(j, *rows)])
    powers = define(x, *rows)(hl.exp(scores[(x, *rows)] - top[rows]))
    return powers, total(rows, 0.0, powers[(j, *rows)])


def softmax(z: Sizes, scores: Any) -> Any:
    powers, sums = powers_and_sums(scores, z["columns"], y)
    return define(x, y)(powers[x, y] / sums[y])


def layernorm(z: Sizes, values: Any, scale: Any, shift: Any) -> Any:
    j = hl.RDom([(0, z["columns"])]).x
    centred = define(x, y)(values[x, y] - total((y,), 0.0, values[j, y])[y] / z["columns"])
    variance = total((y,), 0.0, centred[j, y] * centred[j, y])[y] / z["columns"]
    factor = define(y)(1 / hl.sqrt(variance + hl.f32(1e-5)))
    return define(x, y)(centred[x, y] * factor[y] * scale[x] + shift[x])


def attention(z: Sizes, q: Any, k: Any, v: Any) -> Any:
    d, j = hl.RDom([(0, z["depth"])]).x, hl.RDom([(0, z["length"])]).x
    products = total((x, y, n), 0.0, q[d, y, n] * k[d, x, n])
    scores = define(x, y, n)(products[x, y, n] * hl.f32(z["depth"] ** -0.5))
    powers, sums = powers_and_sums(scores, z["length"], y, n)
    return define(x, y, n)(
        total((x, y, n), 0.0, powers[j, y, n] * v[x, j, n])[x, y, n] / sums[y, n]
    )


def blur(_: Sizes, image: Any) -> Any:
    across = define(x, y)((image[x, y] + image[x + 1, y] + image[x + 2, y]) // 3)
    return define(x, y)((across[x, y] + across[x, y + 1] + across[x, y + 2]) // 3)


def unsharp(_: Sizes, image: Any, taps: Any) -> Any:
    shares = (0.299, 0.587, 0.114)
    gray = define(x, y)(sum(hl.f32(share) * image[x, y, i] for i, share in enumerate(shares)))
    down = define(x, y)(sum(taps[t] * gray[x, y + t] for t in range(7)))
    blurred = define(x, y)(sum(taps[t] * down[x + t, y] for t in range(7)))
    ratio = define(x, y)((2 * gray[x + 3, y + 3] - blurred[x, y]) / gray[x + 3, y + 3])
    return define(x, y, c)(ratio[x, y] * image[x + 3, y + 3, c])


PIPELINES: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (gemm, conv, softmax, layernorm, attention, blur, unsharp)
}


def target(settings: Settings) -> Any:
    capped = hl.Target("x86-64-linux-sse41-avx-avx2-fma-f16c")
    return (capped if settings.avx2_only else hl.get_host_target()).with_feature(
        hl.TargetFeature.NoAsserts
    )


def tensors(problem: Problem) -> list[Array]:
    return [tensor for tensor in problem.tensors if tensor is not None]


def dimensions(tensor: Array) -> list[tuple[int, int]]:
    """Extents and strides, from the innermost."""
    return [(e, s // tensor.itemsize) for e, s in zip(tensor.shape, tensor.strides, strict=True)][
        ::-1
    ]


def fix_shape(buffer: Any, tensor: Array) -> Any:
    """Halide gets the same fixed sizes as Tenon."""
    for d, (extent, stride) in enumerate(dimensions(tensor)):
        buffer.dim(d).set_bounds(0, extent).set_stride(stride).set_estimate(0, extent)
    return buffer


@cache
def load_autoscheduler(name: str) -> None:
    hl.load_plugin(
        str(next(Path(hl.__file__).parent.glob(f"lib*/*autoschedule_{name.lower()}.so")))
    )


def schedule(problem: Problem, way: Way, settings: Settings) -> tuple[Any, list[Any]]:
    *inputs, output = tensors(problem)
    element = hl.UInt(16) if output.itemsize == 2 else hl.Float(32)
    parameters = [fix_shape(hl.ImageParam(element, tensor.ndim), tensor) for tensor in inputs]
    result = PIPELINES[problem.operation](problem.sizes, *parameters)
    result.set_estimates([(0, extent) for extent, _ in dimensions(output)])
    fix_shape(result.output_buffer(), output)
    load_autoscheduler(way.autoscheduler)
    pipeline = hl.Pipeline(result)
    values = {"parallelism": str(way.cores)}
    if way.autoscheduler == "Adams2019" and problem.operation == "conv":
        values["beam_size"] = "4"  # its default of 32 takes minutes here
    options = hl.AutoschedulerParams(way.autoscheduler, values)
    pipeline.apply_autoscheduler(target(settings), options)
    return pipeline, parameters


def jit_seconds(problem: Problem, settings: Settings) -> tuple[float, str]:
    """Scheduling included, with the autoscheduler that makes it quickest."""
    times = []
    for way in quick_ways(settings) * 2:  # Adams2019 searches for seconds
        start = time.perf_counter()
        schedule(problem, way, settings)[0].compile_jit(target(settings))
        times.append((time.perf_counter() - start, way.autoscheduler))
    return min(times)


@cache
def runtime() -> Path:
    """One for all pipelines, so that they share a thread pool."""
    library = CACHE / "halide-runtime.so"
    if not library.exists():
        hl.compile_standalone_runtime(str(library.with_suffix(".o")), hl.get_host_target())
        link(library, [library.with_suffix(".o")])
    return library


def compile_ahead(library: Path, problem: Problem, way: Way, settings: Settings) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
    for stream in (1, 2):  # Halide warns about its own schedules
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    pipeline, parameters = schedule(problem, way, settings)
    code = library.with_suffix(".o")
    without_runtime = target(settings).with_feature(hl.TargetFeature.NoRuntime)
    pipeline.compile_to_object(str(code), parameters, "pipeline", without_runtime)
    link(library, [code, runtime()])
    code.unlink()


def compile_missing(libraries: dict[Way, Path], problem: Problem, settings: Settings) -> None:
    """Each in a process, as an autoscheduler may crash or never end. A failure is kept too."""
    runtime()
    workers = {}
    for way, library in libraries.items():
        if not library.exists() and not library.with_suffix(".failed").exists():
            arguments = (library, problem, way, settings)
            workers[library] = multiprocessing.get_context("fork").Process(
                target=compile_ahead, args=arguments
            )
            workers[library].start()
    for library, worker in workers.items():
        worker.join()
        if not library.exists():
            library.with_suffix(".failed").touch()


class Buffer(ctypes.Structure):
    """halide_buffer_t, whose dimensions are each a minimum, an extent, a stride and flags."""

    _fields_ = (
        ("device", c_uint64),
        ("device_interface", c_void_p),
        ("host", c_void_p),
        ("flags", c_uint64),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("rank", c_int32),
        ("dimensions", POINTER(c_int32)),
        ("padding", c_void_p),
    )


def buffer(tensor: Array) -> Buffer:
    numbers = [number for extent, stride in dimensions(tensor) for number in (0, extent, stride, 0)]
    shape = (c_int32 * len(numbers))(*numbers)
    code = 2 if tensor.dtype.kind == "f" else 1
    return Buffer(0, None, tensor.ctypes.data, 0, code, 8 * tensor.itemsize, 1, tensor.ndim, shape)


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    if (
        problem.operation not in PIPELINES
        or problem.type != "f32"
        or problem.sizes.get("is_blocked")
    ):
        return []
    libraries = {way: library_path(__name__, str(way), problem, settings) for way in ways(settings)}
    compile_missing(libraries, problem, settings)
    buffers = [ctypes.pointer(buffer(tensor)) for tensor in tensors(problem)]
    arguments = (POINTER(Buffer) * len(buffers))(*buffers)
    loop = native.tenon().bench_time
    failures = "".join(f"; {way} failed" for way, path in libraries.items() if not path.exists())
    return [
        Contender(
            "Halide",
            f"{way}{failures}",
            partial(loop, ctypes.CDLL(str(path)).pipeline_argv, arguments),
            pool="Halide",
        )
        for way, path in libraries.items()
        if path.exists()
    ]
