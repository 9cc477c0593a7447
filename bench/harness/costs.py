"""The suites that time calling and compiling."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator

from . import native
from .case import BUILD, CaseError, Name, Settings
from .contest import build, python_peer
from .report import Row

# A figure of calls.c, the one to take from it, and the most that should be left, in nanoseconds.
CALLS = {
    "small kernel": ("fixed", "empty", 5),
    "small kernel, run-time size": ("open", "empty", 5),
    "call of a specialized version": ("specialized", "open", 20),
    "DLPack call of a specialized version": ("dlpack-specialized", "dlpack-open", 20),
    "dispatch of a portable object": ("portable", "one-target", 2),
    "DLPack call": ("dlpack", "", 50),
    "DLPack call, run-time size": ("dlpack-open", "", 50),
    "DLPack call by name": ("dlpack-named", "", 50),
    "cache hit, from text to a GEMM": ("cache-hit", "", 2_000_000),
}


def calls(settings: Settings, word: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(BUILD / "bench-calls"), folder, settings.target]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        yield Row("calls", error=done.stderr.strip() or f"status {done.returncode}")
        return
    times = {name: float(value) for name, value in map(str.split, done.stdout.splitlines())}
    for title, (name, base, most) in CALLS.items():
        unit, scale = ("ms", 1e-6) if most > 1e5 else ("ns", 1)
        note = f"more than {base}, at {times[base]:.2f}; " if base else ""
        cost = (times[name] - times.get(base, 0)) * scale
        if word in title:
            yield Row(title, unit, cost, note=f"{note}target: under {most * scale:g}")


def compile_row(title: str, text: str, settings: Settings) -> Row:
    try:
        times = [native.compile_seconds(text, settings) for _ in range(2 if settings.quick else 3)]
    except CaseError as error:
        return Row(title, error=str(error))
    return Row(title, "ms", 1e3 * min(times))


COMPILED = """
    gemm-f32-1024x1024x1024 gemm-f32-4096x8x8x8 conv-nhwc-1x56x56x64x64-r3 softmax-1024x1024
    gemm-f32-1023x769x515 gemm-f32-nt-const-bias-128x3072x768 conv-nhwc-dw-1x112x112x32x32-r3
    layernorm-1024x768 attention-12x512x64 blur-1536x2560 unsharp-1024x1536"""


def against_halide(settings: Settings, word: str) -> Iterator[Row]:
    halide = python_peer("Halide")
    names = [name for name in COMPILED.split() if word in name]
    for name in names[: 4 if settings.quick else None]:
        case = build(Name(name))
        row = compile_row(name, case.text, settings)
        if halide:
            seconds, scheduler = halide.jit_seconds(case.problems[0], settings)
            row.peers["Halide"] = (1e3 * seconds, scheduler)
        yield row


# Stage t of a chain, from the tensor before it.
CHAINS: dict[str, Callable[[int, str], str]] = {
    "elementwise": lambda t, x: f"max({x}[i, j] * 0.5 + {t}, W[i, j])",
    "stencil": lambda _, x: f"pad({x}[i - 1, j], 0) + pad({x}[i, j + 1], 0)",
    "product": lambda _, x: f"sum({x}[i, k] * W[k, j] for k in 256)",
}


def chain(stage: Callable[[int, str], str], length: int) -> str:
    lines = [f"T{t + 1}[i in 256, j in 256] = {stage(t, f'T{t}')}" for t in range(length - 1)]
    lines.append(f"Y[i, j] = {stage(length, f'T{length - 1}')}")
    signature = "chain(T0: f32[256, 256], W: f32[256, 256]) -> (Y: f32[256, 256])"
    return f"kernel {signature} {{\n" + "\n".join(lines) + "\n}\n"


def stages(settings: Settings, word: str) -> Iterator[Row]:
    for kind in (kind for kind in CHAINS if word in kind):
        shorter = None
        for length in (2, 20) if settings.quick else (2, 20, 200):
            row = compile_row(f"{kind}, {length} stages", chain(CHAINS[kind], length), settings)
            if shorter and shorter.tenon:
                row.note = f"{row.tenon / shorter.tenon:.1f} times as long"
            shorter = row
            yield row
