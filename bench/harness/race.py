"""Timing: the contenders take turns, and each keeps its best round."""

import math
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from .case import Settings

TENON, LIMIT = "Tenon", "limit"
# Other ways to give Tenon run-time sizes.
HINTED, SPECIALIZED, PORTABLE = "hinted", "specialized", "portable"
OWN_WAYS = ("hand", HINTED, SPECIALIZED, PORTABLE)  # these are shown, and are no rivals

# A contender leaves the race if it takes so many times as long as its library's best way, or as
# the best rival. The first rounds are noisy, and so get wider margins.
EARLY_ROUNDS = 3
EARLY_MARGINS, LATE_MARGINS = (3, 5), (1.4, 2.5)


def spelled(name: str, index: int) -> str:
    """A contender's name for one of a case's spellings: C, C.2, C.3."""
    return f"{name}.{index + 1}" if index else name


def is_rival(name: str) -> bool:
    return name not in (LIMIT, *OWN_WAYS) and not name.startswith(TENON)


def nothing() -> None:
    pass


@dataclass
class Contender:
    name: str  # shared by all the ways of one library
    kernel: str  # what the line says of this way, such as the kernel that the library chose
    time: Callable[[int], float]  # the seconds that so many runs take
    finish: Callable[[], object] = nothing  # leaves the result in the case's output
    close: Callable[[], object] = nothing
    pool: str = "OpenMP"  # whose threads it uses
    process: int = 0  # where it runs, if not here
    share: float = 1  # of the case's work, in one run
    best: float = math.inf  # seconds for the case's work
    runner_up: float = math.inf  # its second best round

    def measure(self, count: int) -> None:
        seconds = self.time(count) / count / self.share
        self.best, self.runner_up, _ = sorted((self.best, self.runner_up, seconds))

    def is_settled(self) -> bool:
        """Whether a second round confirms the best, which could otherwise have been luck."""
        return self.runner_up <= 1.05 * self.best


def run_alone(contender: Contender, seconds: float) -> None:
    """For a profiler. The contender has been measured once."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        contender.measure(math.ceil(0.05 / contender.best))


def has_busy_thread(process: int) -> bool:
    for thread in Path(f"/proc/{process}/task").iterdir():
        with suppress(OSError):  # it has ended
            state = (thread / "stat").read_text().rpartition(") ")[2][0]
            if state == "R" and int(thread.name) != process:
                return True
    return False


def let_threads_sleep(last: Contender) -> None:
    """An idle pool spins for a while, and would take a core from the next one."""
    deadline = time.monotonic() + 0.5
    while has_busy_thread(last.process or os.getpid()) and time.monotonic() < deadline:
        time.sleep(0.0005)


def fastest(contenders: list[Contender]) -> dict[str, Contender]:
    """Each library's best way."""
    result: dict[str, Contender] = {}
    for one in contenders:
        if one.name not in result or one.best < result[one.name].best:
            result[one.name] = one
    return result


def still_in_the_race(contenders: list[Contender], rounds: int) -> list[Contender]:
    """Leaves out ways that cannot win, so that the time goes to those that can."""
    best = fastest(contenders)
    rival = min((x.best for x in best.values() if is_rival(x.name)), default=math.inf)
    own_margin, rival_margin = EARLY_MARGINS if rounds < EARLY_ROUNDS else LATE_MARGINS
    return [
        x
        for x in contenders
        if x.best <= own_margin * best[x.name].best
        and (not is_rival(x.name) or x.best <= rival_margin * rival)
    ]


def without_stragglers(contenders: list[Contender]) -> list[Contender]:
    """Leaves out the peers that take over 5 ms and five times as long as Tenon. Those under a
    second get one more call first, since a cold start may have been the cause."""
    own = max((x.best for x in contenders if x.name.startswith(TENON)), default=0)
    slow = max(0.005, 5 * own)
    for one in contenders:
        if is_rival(one.name) and slow < one.best < 1:
            one.measure(1)
    return [x for x in contenders if not is_rival(x.name) or x.best <= slow]


@contextmanager
def on_one_core(contenders: list[Contender]) -> Iterator[None]:
    """Another process would wake on an idle core, which is slower for its first milliseconds."""
    cores = os.sched_getaffinity(0)
    for process in {0, *(x.process for x in contenders)}:
        os.sched_setaffinity(process, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def take_turns(contenders: list[Contender], settings: Settings) -> None:
    turn = min(max(settings.seconds / 100, 0.0005), 0.002)  # seconds of each measurement
    deadline = time.monotonic() + settings.seconds
    overtime = deadline + (0 if settings.quick else 4 * settings.seconds)

    def has_time() -> bool:
        is_settled = all(x.is_settled() for x in contenders)
        return time.monotonic() < (deadline if is_settled else overtime)

    rounds, least_rounds, last = 0, 1 if settings.quick else 2, contenders[-1]
    while rounds < least_rounds or has_time():
        # Each leaves the caches in its own state, so none may always follow the same one.
        for one in random.sample(contenders, len(contenders)):
            if settings.threads > 1 and one.pool != last.pool:
                let_threads_sleep(last)
            if one.best * one.share < 10 * turn:
                one.time(1)  # wakes its threads, and fills the caches
            one.measure(math.ceil(turn / max(one.best * one.share, 1e-8)))
            last = one
        rounds += 1
        contenders = still_in_the_race(contenders, rounds)


def race(contenders: list[Contender], settings: Settings) -> None:
    """Each contender has been measured once."""
    if not contenders:
        return
    with on_one_core(contenders) if settings.threads == 1 else nullcontext():
        take_turns(contenders, settings)
