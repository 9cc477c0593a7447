"""TVM, tuned by MetaSchedule within a fixed number of trials, and timed by its own C++ loop."""

import logging
import os
import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tvm
from harness.case import Problem, Settings
from harness.race import Contender
from tvm import te, topi
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule
from tvm.s_tir.meta_schedule import measure_callback as callbacks
from tvm.s_tir.meta_schedule.builder.local_builder import default_build

from .cached import library_path

TRIALS = int(os.environ.get("TENON_TVM_TRIALS", "64"))
ROUND = 16  # trials between updates of the cost model

Sizes = dict[str, int]


def gemm(z: Sizes, a: Any, b: Any) -> Any:
    return topi.nn.matmul(a, b, transpose_a=z["transpose_a"], transpose_b=z["transpose_b"])


def conv(z: Sizes, image: Any, weights: Any, bias: Any) -> Any:
    return topi.add(topi.nn.conv2d_nhwc(image, weights, z["stride"], z["pad"], z["dilation"]), bias)


def softmax(_: Sizes, scores: Any) -> Any:
    return topi.nn.softmax(scores)


DEFINITIONS: dict[str, Callable[..., Any]] = {f.__name__: f for f in (gemm, conv, softmax)}


def is_covered(problem: Problem) -> bool:
    z = problem.sizes
    has_bias = problem.operation == "gemm" and problem.tensors[2] is not None
    is_plain = z.get("batch", 1) == z.get("groups", 1) == 1 and not has_bias
    is_nhwc = not z.get("is_nchw") and not z.get("is_blocked")
    return problem.operation in DEFINITIONS and problem.type == "f32" and is_plain and is_nhwc


@derived_object
class Builder(meta_schedule.builder.PyBuilder):
    """Works in this process: TVM's own workers each take many seconds to start."""

    def __init__(self, built: dict[str, Any]) -> None:
        super().__init__()
        self.built = built

    def build(self, candidates: list[Any]) -> list[Any]:
        self.built.clear()
        for number, candidate in enumerate(candidates):
            self.built[str(number)] = default_build(candidate.mod, candidate.target, None)
        return [meta_schedule.builder.BuilderResult(name, None) for name in self.built]


@derived_object
class Runner(meta_schedule.runner.PyRunner):
    def __init__(self, built: dict[str, Any]) -> None:
        super().__init__()
        self.built = built

    def measure(self, job: Any) -> list[float]:
        tensors = [tvm.runtime.tensor(np.ones(tuple(x.shape), np.float32)) for x in job.args_info]
        module = self.built[str(job.artifact_path)]
        return [min(module.time_evaluator("main", tvm.cpu(), 1, 2, 3)(*tensors).results)]

    def run(self, jobs: list[Any]) -> list[Any]:
        return [meta_schedule.runner.LocalRunnerFuture(self.measure(job), None) for job in jobs]


def tune(library: Path, problem: Problem, settings: Settings) -> None:
    inputs = [te.placeholder(x.shape, "float32") for x in problem.tensors[:-1] if x is not None]
    function = te.create_prim_func(
        [*inputs, DEFINITIONS[problem.operation](problem.sizes, *inputs)]
    )
    cpu = "haswell" if settings.avx2_only else tvm.target.codegen.llvm_get_system_cpu()
    triple = f"{platform.machine()}-linux-gnu"
    target = tvm.target.Target(
        {"kind": "llvm", "mtriple": triple, "mcpu": cpu, "num-cores": settings.threads}
    )
    logging.disable(logging.WARNING)
    start, built = time.monotonic(), dict[str, Any]()
    with tempfile.TemporaryDirectory() as folder:
        database = meta_schedule.tune_tir(
            function,
            target,
            folder,
            TRIALS,
            num_trials_per_iter=ROUND,
            builder=Builder(built),
            runner=Runner(built),
            cost_model=meta_schedule.cost_model.XGBModel(num_warmup_samples=ROUND),
            strategy=meta_schedule.search_strategy.EvolutionarySearch(population_size=4 * ROUND),
            measure_callbacks=[callbacks.AddToDatabase(), callbacks.UpdateCostModel()],
            seed=1,
        )
        best = meta_schedule.tir_integration.compile_tir(database, function, target)
    library.with_suffix(".txt").write_text(f"{TRIALS} trials in {time.monotonic() - start:.0f} s")
    tvm.compile(best.mod, target).export_library(str(library))


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    if not is_covered(problem):
        return []
    library = library_path(
        __name__, f"{TRIALS} trials, {settings.threads} threads", problem, settings
    )
    if not library.exists():
        tune(library, problem, settings)
    module, output = tvm.runtime.load_module(str(library)), problem.tensors[-1]
    tensors = [tvm.runtime.tensor(x) for x in problem.tensors if x is not None]
    assert output is not None

    def seconds(count: int) -> float:
        return float(module.time_evaluator("main", tvm.cpu(), count)(*tensors).mean) * count

    def finish() -> None:
        np.copyto(output, tensors[-1].numpy())

    return [Contender("TVM", library.with_suffix(".txt").read_text(), seconds, finish, pool="TVM")]
