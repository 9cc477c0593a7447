"""The programs of the loops suite and generated kernels in JAX, which XLA compiles."""

import os
import timeit
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from harness.case import CACHE, Problem, Settings, poison
from harness.families.generated import Generated
from harness.families.programs import Call, Formula, Tensors, copy_results, results
from harness.race import Contender
from jax import lax


def biquad(t: Tensors) -> Any:
    def step(state: Any, x: Any) -> Any:
        y = t.b[0] * x + state[0]
        return (t.b[1] * x - t.a[1] * y + state[1], t.b[2] * x - t.a[2] * y), y

    return lax.scan(step, (jnp.zeros_like(t.X[0]),) * 2, t.X)[1]


def heat_1d(t: Tensors) -> Any:
    def step(_: Any, u: Any) -> Any:
        return u.at[1:-1].set(0.5 * u[1:-1] + 0.25 * (u[:-2] + u[2:]))

    return lax.fori_loop(0, t.steps, step, t.X)


def heat_2d(t: Tensors) -> Any:
    def step(_: Any, u: Any) -> Any:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].set(0.5 * u[1:-1, 1:-1] + 0.125 * around)

    return lax.fori_loop(0, t.steps, step, t.X)


FORMULAS: dict[str, Formula] = {
    "cumsum_down": lambda t: jnp.cumsum(t.X, 0),
    "cumsum_along": lambda t: jnp.cumsum(t.X, 1),
    "integral": lambda t: jnp.pad(t.I.astype(jnp.int32).cumsum(1).cumsum(0), (1, 0)),
    "biquad": biquad,
    "histogram": lambda t: jnp.bincount(t.I.ravel(), length=256),
    "segment_ids": lambda t: jax.ops.segment_sum(t.X, t.ids, len(t.Y)),
    "heat_1d": heat_1d,
    "heat_2d": heat_2d,
    "append": lambda t: lax.dynamic_update_slice_in_dim(t.Cache, t.K, t.at, 1),
}


@cache
def start(threads: int) -> None:
    """XLA starts a thread for each core that it may use, and they keep that affinity."""
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_compilation_cache_dir", str(CACHE / "xla"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:threads])
    jax.devices()
    os.sched_setaffinity(0, cores)


def array_form(problem: Generated, formula: Callable[..., Any]) -> Contender:
    function = jax.jit(
        lambda _old, inputs: results(formula(jnp, *inputs)), donate_argnums=0, keep_unused=True
    )
    with jax.enable_x64():
        inputs = [jax.device_put(x.copy()) for x in problem.inputs]
        outputs = tuple(jax.device_put(x.copy(), may_alias=False) for x in problem.outputs)

    def run() -> None:
        nonlocal outputs
        outputs = function(outputs, inputs)
        outputs[0].block_until_ready()

    def time(count: int) -> float:
        with jax.enable_x64():
            return timeit.timeit(run, number=count)

    time(1)  # compiles
    return Contender("XLA", "", time, lambda: copy_results(outputs, problem.outputs), pool="XLA")


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    """XLA has copies of the tensors. Each call donates the last result, so it writes in place."""
    if isinstance(problem, Generated) and problem.drawn.drawing.array:
        start(settings.threads)
        return [array_form(problem, problem.drawn.drawing.array)]
    if not isinstance(problem, Call) or problem.operation not in FORMULAS:
        return []
    start(settings.threads)
    ((name, output),) = problem.outputs.items()
    poison(output)
    inputs, result = {key: jnp.array(x) for key, x in problem.inputs.items()}, jnp.array(output)
    formula = FORMULAS[problem.operation]
    function = jax.jit(
        lambda old, rest: formula(Tensors(rest | {name: old})), donate_argnums=0, keep_unused=True
    )

    def run() -> None:
        nonlocal result
        result = function(result, inputs).block_until_ready()

    def finish() -> None:
        output[...] = result

    run()  # compiles
    return [Contender("XLA", "", timeit.Timer(run).timeit, finish, pool="XLA")]
