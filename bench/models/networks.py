"""Races MiniLM and ResNet-18 against ONNX Runtime."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import native
from harness.case import BUILD, CACHE, SOURCES, Array, CaseError, Settings, require_agreement
from harness.race import TENON, Contender, fastest, race, run_alone
from harness.report import Row

from .process import Process

GOAL = "ResNet-18 at 1.5x; MiniLM at 1.3x, or 85% of the limit; compiles in under 3 s"
# The tokens of each case; 0 for an image.
CASES = {"minilm-16": 16, "minilm-128": 128, "minilm-512": 512, "resnet18": 0}
HERE = SOURCES / "models"
PEER = "ONNX Runtime"
VOCABULARY = 30522  # of MiniLM


class Runner(Process):
    """Speaks the protocol of main.c."""

    def __init__(self, stack: ExitStack, command: list[object], inputs: Path) -> None:
        super().__init__(stack, command)
        self.compile_seconds = self.answer()[0]
        self.resting = self.megabytes("VmRSS")
        self.first_seconds = self.time(1)
        self.loading = self.megabytes("VmHWM") - self.resting
        self.result: Array = np.fromfile(inputs / "result", np.float32)

    def time(self, count: int) -> float:
        return self.ask(count)[0]

    def megabytes(self, field: str) -> float:
        """A field of the process's status. Reading one starts the peak afresh."""
        folder = Path(f"/proc/{self.child.pid}")
        kilobytes = int(re.findall(field + r":\s*(\d+)", (folder / "status").read_text())[0])
        (folder / "clear_refs").write_text("5")  # resets VmHWM
        return kilobytes / 1024

    def contender(self, name: str, kernel: str) -> Contender:
        return replace(self.timed_by(name, kernel, self.time), best=self.first_seconds)

    def memory(self) -> str:
        return f"{self.megabytes('VmHWM') - self.resting:.0f} MB, {self.loading:.0f} to load"


def write_inputs(folder: Path, length: int) -> None:
    generator = np.random.default_rng(0)
    if length:
        generator.integers(VOCABULARY, size=length).tofile(folder / "ids")
        (np.arange(length) >= length // 2).astype(np.int64).tofile(folder / "types")
        (np.arange(length) < length - length // 8).astype(np.int64).tofile(folder / "mask")
    else:
        generator.standard_normal((224, 224, 3), np.float32).tofile(folder / "image")


def operations(length: int) -> float:
    if not length:
        return 2 * 1_814_073_344  # as ResNet-18 is defined; Winograd's way takes fewer
    layers, width, hidden = 6, 384, 1536
    return layers * 2 * length * width * (4 * width + 2 * hidden + 2 * length)


def race_peers(
    row: Row, tenon: Runner, peers: dict[str, Runner], work: float, settings: Settings
) -> None:
    error = max(require_agreement(tenon.result, peer.result, 1e-4) for peer in peers.values())
    contenders = [tenon.contender(TENON, ""), *(x.contender(PEER, way) for way, x in peers.items())]
    limits = native.peak("f32", work, settings)
    for limit in limits:
        limit.measure(1)
    race(contenders + limits, replace(settings, seconds=5 * settings.seconds))
    best = fastest(contenders)
    way = best[PEER].kernel
    row.tenon, row.note = 1e3 * best[TENON].best, f"differs by {error:.0e}; "
    row.peers[PEER] = (1e3 * best[PEER].best, f"{way}; {peers[way].memory()}")
    for limit in limits:
        row.share = limit.best / best[TENON].best
        limit.close()


def contest(row: Row, model: str, length: int, settings: Settings, stack: ExitStack) -> None:
    weights, inputs = CACHE / model, Path(stack.enter_context(tempfile.TemporaryDirectory()))
    write_inputs(inputs, length)
    command: list[object] = [BUILD / "bench-model", HERE / f"{model}.tn", weights, inputs, length]
    tenon = Runner(stack, [*command, settings.threads, settings.target], inputs)
    if settings.loop:
        alone = tenon.contender(TENON, "")
        run_alone(alone, settings.loop)
        row.tenon = 1e3 * alone.best
    else:
        script: list[object] = [sys.executable, HERE / "onnx_runtime.py"]
        peers = {
            graph.stem: Runner(stack, [*script, graph, inputs, settings.threads], inputs)
            for graph in sorted(weights.glob("*.onnx"))
        }
        race_peers(row, tenon, peers, operations(length), settings)
    row.compile_ms = 1e3 * tenon.compile_seconds
    row.note += f"Tenon: {tenon.memory()}; layers in ms:"
    row.note += "".join(f" {1e3 * float(x):.3g}" for x in tenon.child.communicate()[0].split())


def has_weights(model: str) -> bool:
    command = [sys.executable, str(HERE / "convert.py"), model, str(CACHE / model)]
    return (CACHE / model).exists() or subprocess.run(command, check=False).returncode == 0


def rows(settings: Settings, word: str) -> Iterator[Row]:
    for name, length in CASES.items():
        model = name.partition("-")[0]
        if word not in name or (settings.quick and not word and length in (16, 512)):
            continue
        if not has_weights(model):
            print(f"{name} is left out: its weights could not be fetched")
            continue
        row = Row(name, "ms")
        try:
            with ExitStack() as stack:
                contest(row, model, length, settings, stack)
        except CaseError as error:
            row.error = str(error)
        yield row
