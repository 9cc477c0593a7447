"""The contenders that are C modules. The structures mirror peers/peer.h and peers/tenon.c."""

import ctypes
import os
from collections.abc import Iterator
from ctypes import POINTER, byref, c_bool, c_char, c_char_p, c_double, c_int, c_int64, c_void_p
from dataclasses import replace
from functools import cache, partial

from .case import BUILD, Case, CaseError, Name, Problem, Settings, libc
from .race import LIMIT, Contender

LIBRARIES = ("oneDNN", "OpenBLAS", "BLIS", "LIBXSMM")
MOST_WAYS = 4  # that any library has for one problem

Callback = ctypes.CFUNCTYPE(None, c_void_p)


class CProblem(ctypes.Structure):
    _fields_ = (
        ("operation", c_char_p),
        ("type", c_char_p),
        ("threads", c_int),
        ("size_count", c_int),
        ("size_names", POINTER(c_char_p)),
        ("sizes", POINTER(c_int64)),
        ("tensors", POINTER(c_void_p)),
    )


class CContender(ctypes.Structure):
    _fields_ = (
        ("run", c_void_p),
        ("finish", Callback),
        ("release", Callback),
        ("state", c_void_p),
        ("operations", c_double),
        ("kernel", c_char * 160),
    )


class Compilation(ctypes.Structure):
    _fields_ = (
        ("text", c_char_p),
        ("target", c_char_p),
        ("specializes", ctypes.c_bool),
        ("seconds", c_double),
        ("scratch_bytes", c_int64),
        ("error", c_char * 2048),
    )


def configure(settings: Settings) -> None:
    """Sets what the libraries read when they load."""
    threads = str(settings.threads)
    os.environ.update(OMP_NUM_THREADS=threads, HL_NUM_THREADS=threads, TVM_NUM_THREADS=threads)
    os.environ.update(TVM_BIND_THREADS="0", OPENBLAS_THREAD_TIMEOUT="22")
    ctypes.CDLL("libgomp.so.1").omp_set_num_threads(settings.threads)
    if settings.simulated:
        pool(settings.simulated)
    if settings.avx2_only:
        os.environ.update(
            ONEDNN_MAX_CPU_ISA="AVX2", OPENBLAS_CORETYPE="Haswell", OPENBLAS_L2_SIZE="512"
        )
        os.environ.update(BLIS_ARCH_TYPE="haswell", LIBXSMM_TARGET="hsw")
    elif settings.uses_avx512:
        os.environ.update(BLIS_ARCH_TYPE="skx")  # it takes new CPUs for generic ones


@cache
def module(name: str) -> ctypes.CDLL | None:
    path = BUILD / f"{name.lower()}.so"
    if not path.exists():
        print(f"{name} is not installed, and is left out")
        return None
    library = ctypes.CDLL(str(path))
    library.bench_create.restype = c_bool
    return library


@cache
def tenon() -> ctypes.CDLL:
    library = ctypes.CDLL(str(BUILD / "tenon.so"))
    library.bench_compile.restype = library.bench_create_kernel.restype = c_bool
    library.bench_time.restype = c_double
    library.bench_time.argtypes = [c_void_p, c_void_p, c_int64]
    return library


def describe(problem: Problem, threads: int) -> CProblem:
    count = len(problem.sizes)
    addresses = [None if x is None else x.ctypes.data for x in problem.tensors]
    return CProblem(
        problem.operation.encode(),
        problem.type.encode(),
        threads,
        count,
        (c_char_p * count)(*(name.encode() for name in problem.sizes)),
        (c_int64 * count)(*problem.sizes.values()),
        (c_void_p * len(addresses))(*addresses),
    )


def wrap(name: str, made: CContender, borrowed: object) -> Contender:
    """The contender keeps `borrowed` alive, since the C state points into it."""

    def close(_borrowed: object = borrowed) -> None:
        if made.release:
            made.release(made.state)
        libc.free(made.state)

    time = partial(tenon().bench_time, made.run, made.state)
    contender = Contender(name, made.kernel.decode(), time, close=close)
    if made.finish:
        contender.finish = partial(made.finish, made.state)
    if name in ("OpenBLAS", "BLIS"):
        contender.pool = name
    return contender


def ways(name: str, problem: Problem, threads: int) -> Iterator[tuple[CContender, object]]:
    library, description = module(name), describe(problem, threads)
    for way in range(MOST_WAYS):
        made = CContender()
        if library and library.bench_create(byref(description), way, byref(made)):
            yield made, (description, problem)


def library_contenders(name: str, problem: Problem, settings: Settings) -> list[Contender]:
    return [wrap(name, *way) for way in ways(name, problem, settings.threads)]


def peak(kind: str, operations: float, settings: Settings) -> list[Contender]:
    problem = Problem("peak", kind, {"avx2_only": settings.avx2_only}, [])
    result = []
    for made, borrowed in ways("limits", problem, settings.threads):
        result.append(wrap(LIMIT, made, borrowed))
        result[-1].share = made.operations / operations
    return result


def limits(name: Name, case: Case, settings: Settings) -> list[Contender]:
    """The machine's peak, or a copy with the case's traffic, between its buffers if they fit."""
    if case.operations:
        return peak(case.type, case.operations, settings)
    source, destination = case.tensors[0], case.tensors[-1]
    if min(source.nbytes, destination.nbytes) < 0.95 * case.bytes:
        source, destination = (name.random(case.bytes // 4 + 1) for _ in range(2))
    size = min(case.bytes, source.nbytes, destination.nbytes)
    sizes = {"bytes": size, "avx2_only": settings.avx2_only}
    problem = Problem("copy", "", sizes, [source, destination])
    result = [wrap(LIMIT, *way) for way in ways("limits", problem, settings.threads)]
    return [replace(contender, share=size / case.bytes) for contender in result]


@cache
def pool(threads: int) -> ctypes.CDLL:
    library = ctypes.CDLL(str(BUILD / "pool.so"))
    library.bench_take_overlap.restype = c_double
    library.bench_install_pool(threads)
    return library


def overlapped(contender: Contender, threads: int) -> Contender:
    """Of the parts of each parallel loop, only the slowest counts."""
    take_overlap = pool(threads).bench_take_overlap

    def time(count: int) -> float:
        take_overlap()
        return float(contender.time(count) - take_overlap())

    return replace(contender, time=time)


def compile_seconds(text: str, settings: Settings) -> float:
    job = Compilation(text.encode(), settings.target.encode())
    if not tenon().bench_compile(byref(job), settings.threads):
        raise CaseError(job.error.decode())
    return float(job.seconds)


def kernel_contender(
    name: str, case: Case, schedule: str, settings: Settings
) -> tuple[Contender, Compilation]:
    text = (case.text + schedule).encode()
    job, made = Compilation(text, settings.target.encode(), settings.specializes), CContender()
    description = describe(Problem("", "", case.open_sizes, [*case.tensors]), settings.threads)
    if not tenon().bench_create_kernel(byref(description), byref(job), byref(made)):
        raise CaseError(job.error.decode())
    return wrap(name, made, (description, case)), job
