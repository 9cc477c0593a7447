"""Contenders that `tenon build` makes. Each is linked with linked.c, and runs as a process."""

import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from .case import BUILD, Case, CaseError, Settings
from .race import PORTABLE, Contender

FORMS = (".o", ".so")


class ObjectCost(NamedTuple):
    seconds: float  # of `tenon build`
    kibibytes: int


def run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise CaseError(result.stderr.strip())


def caller_text(case: Case) -> str:
    """The bench_call that linked.c declares."""
    arguments = [f"t[{i}]" for i in range(len(case.tensors))]
    arguments += map(str, case.open_sizes.values())
    return (
        '#include "kernel.h"\n'
        f"int bench_call(void *const *t) {{ return {case.kernel_name}({', '.join(arguments)}); }}\n"
    )


def build(folder: Path, form: str, text: str, settings: Settings) -> Path:
    source = folder / "kernel.tn"
    source.write_text(text)
    kernel = source.with_suffix(".o" if form == PORTABLE else form)
    target = PORTABLE if form == PORTABLE else settings.target
    options = ["--target", target, "--threads", str(settings.threads)]
    run(BUILD.parent / "tenon", "build", source, "-o", kernel, *options)
    return kernel


def link(kernel: Path, case: Case) -> Path:
    caller, program = kernel.with_name("caller.c"), kernel.with_name("program")
    caller.write_text(caller_text(case))
    libraries = [BUILD / "libbench-linked.a", kernel, BUILD.parent / "libtenon-runtime.a"]
    run("cc", "-O2", "-fopenmp", caller, *libraries, "-lm", "-ldl", "-o", program)
    return program


class Program:
    """It has copies of the case's tensors, at the same offsets in a page, as those affect speed."""

    def __init__(self, path: Path, case: Case) -> None:
        self.output = case.tensors[-1]
        command = [str(path), *(f"{x.nbytes}+{x.ctypes.data % 4096}" for x in case.tensors)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        inputs = b"".join(tensor.tobytes() for tensor in case.tensors[:-1])
        self.ask(inputs + b"\xff" * self.output.nbytes, 0)

    def ask(self, question: bytes, size: int) -> bytes:
        assert self.process.stdin
        assert self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(question)
            self.process.stdin.flush()
        answer = self.process.stdout.read(size)
        if len(answer) != size:
            raise CaseError(f"the program ended with status {self.process.wait()}")
        return answer

    def time(self, count: int) -> float:
        return float(struct.unpack("d", self.ask(struct.pack("q", count), 8))[0])

    def fetch_output(self) -> None:
        self.output.data.cast("B")[:] = self.ask(struct.pack("q", 0), self.output.nbytes)


def contender(
    form: str, case: Case, schedule: str, settings: Settings
) -> tuple[Contender, ObjectCost]:
    if "const " in case.text:
        raise CaseError("it would prepare its const inputs in every call")
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        kernel = build(Path(folder), form, case.text + schedule, settings)
        cost = ObjectCost(time.perf_counter() - start, round(kernel.stat().st_size / 1024))
        program = Program(link(kernel, case), case)
        program.time(1)  # so that it has loaded its library before the folder goes
    process, kernel_note = program.process, f"{cost.seconds:.2f} s, {cost.kibibytes} KiB"
    made = Contender(form, kernel_note, program.time, program.fetch_output, process.communicate)
    made.pool, made.process = form, process.pid
    return made, cost
