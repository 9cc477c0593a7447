"""What a case is, and how its name is read."""

import ctypes
import hashlib
import math
import os
import re
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SOURCES = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TENON_BENCH_FOLDER", "."))
CACHE = Path(os.environ.get("TENON_BENCH_CACHE", "."))

libc = ctypes.CDLL(None)
libc.malloc.restype = libc.aligned_alloc.restype = ctypes.c_void_p
libc.malloc.argtypes = [ctypes.c_size_t]
libc.aligned_alloc.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]


class CaseError(Exception):
    """A case cannot be built, compiled or trusted."""


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    target: str = "host"
    quick: bool = False
    seconds: float = 0.4  # of racing, for each case
    loop: float = 0  # seconds for which Tenon runs alone, instead of a race
    simulated: int = 0  # threads whose gain is measured, instead of a race against peers
    specializes: bool = False  # the JIT fixes the run-time sizes by itself

    @property
    def avx2_only(self) -> bool:
        return self.target == "x86-64-v3"

    @property
    def uses_avx512(self) -> bool:
        return not self.avx2_only and "avx512vl" in Path("/proc/cpuinfo").read_text()


class Name:
    """A name such as conv-nhwc-1x56x56x64x64-r3: a family, then words, a shape and numbers."""

    def __init__(self, text: str, threads: int = 1) -> None:
        self.text, self.threads = text, threads
        self.generator = np.random.default_rng(0)
        self.family, *self.words = text.split("-")
        shapes = [word for word in self.words if re.fullmatch(r"\d+(x\d+)+", word)]
        self.shape = [int(extent) for extent in shapes[0].split("x")] if shapes else []

    def __contains__(self, word: str) -> bool:
        return word in self.words

    def choice(self, *options: str) -> str:
        """The option that the name has, or else the first."""
        return next((word for word in options if word in self), options[0])

    def digits(self, letter: str, default: str) -> str:
        """Those after the letter: "3" for "r", in a name with the word `r3`."""
        found = (x.removeprefix(letter) for x in self.words if re.fullmatch(letter + r"\d+", x))
        return next(found, default)

    def number(self, letter: str, default: int) -> int:
        return int(self.digits(letter, str(default)))

    def without(self, *words: str) -> "Name":
        kept = [word for word in self.words if word not in words]
        return Name("-".join([self.family, *kept]), self.threads)

    def empty(self, shape: Any, dtype: Any) -> Array:
        """Memory from libc, on a cache line unless the name says `malloc`."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        address = (
            libc.malloc(size) if "malloc" in self else libc.aligned_alloc(64, size + -size % 64)
        )
        memory = (ctypes.c_char * size).from_address(address)
        weakref.finalize(memory, libc.free, address)
        return np.frombuffer(memoryview(memory), dtype).reshape(shape)

    def place(self, values: Array) -> Array:
        result = self.empty(values.shape, values.dtype)
        result[...] = values
        return result

    def random(self, *shape: int, dtype: Any = np.float32, low: float = -1) -> Array:
        """Numbers between `low` and 1, the same on every run."""
        result = self.empty(shape, dtype)
        self.generator.random(dtype=dtype, out=result)
        result *= 1 - low
        result += low
        return result


@dataclass
class Problem:
    """The work as a library sees it. peers/peer.h lists the operations."""

    operation: str
    type: str
    sizes: dict[str, int]
    tensors: list[Array | None]


@dataclass
class Case:
    text: str
    tensors: list[Array]  # the kernel's arguments, with its outputs last
    expected: Array  # in the last output
    problems: list[Problem]  # the same work, in each form that some library takes
    open_sizes: dict[str, int] = field(default_factory=dict)
    tolerance: float = 1e-4  # as a share of the largest value; 0 for the same bits
    operations: int = 0  # 0 if memory is the limit
    type: str = "f32"
    earlier: list[Array] = field(default_factory=list)  # expected in the other outputs
    hand: str | None = None  # the schedule of `hand`: "" for none, None for the tutorial's
    is_timed: bool = False  # its figure is a time, as no one limit bounds it
    is_generated: bool = False  # one of hundreds, so it compiles once and drops slow peers
    peer_tolerance: float = 0  # if peers need more than Tenon
    spelling: str = ""  # what sets it apart from its twins
    twins: list["Case"] = field(default_factory=list)  # other spellings, on the same buffers

    @property
    def kernel_name(self) -> str:
        return str(re.findall(r"kernel (\w+)", self.text)[0])

    @property
    def bytes(self) -> int:
        """The size of a copy with as much traffic."""
        return sum(tensor.nbytes for tensor in self.tensors) // 2


def with_sizes(name: Name, text: str, sizes: dict[str, int]) -> tuple[str, dict[str, int]]:
    """Writes the sizes into the text, or, for an `open` case, puts them in calling order."""
    if "open" not in name:
        return re.sub(r"\w+", lambda word: str(sizes.get(word[0], word[0])), text), {}
    return text, {word: sizes[word] for word in re.findall(r"\w+", text) if word in sizes}


def digest(*facts: object) -> str:
    """For the name of a file in the cache, from all that its contents depend on."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def poison(output: Array) -> None:
    """Sets every bit, which is a NaN in every float type, so that a missing store shows."""
    output.reshape(-1).view(np.uint8).fill(0xFF)


def require_agreement(found: Array, expected: Array, tolerance: float) -> float:
    """The largest error as a share of the largest value, unless that is past the tolerance."""
    if np.array_equal(found, expected):
        return 0
    found, expected = np.atleast_1d(found, expected)
    errors = np.abs(found - expected.astype(np.result_type(expected, np.float32), copy=False))
    limit = float(np.abs(expected).max())
    if not errors.max() <= tolerance * limit:
        errors = np.nan_to_num(errors, nan=np.inf)
        index = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        count = np.count_nonzero(errors > tolerance * limit)
        raise CaseError(
            f"wrong in {count} of {found.size}: {found[index]} for {expected[index]} at {index}"
        )
    return float(errors.max()) / limit
