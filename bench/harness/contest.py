"""One case from start to finish: build it, check each contender, race them."""

import importlib
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from types import ModuleType

from peers import user_tile

from . import linked, native
from .case import SOURCES, Case, CaseError, Name, Settings, poison, require_agreement
from .families import FAMILIES
from .race import (
    HINTED,
    LIMIT,
    OWN_WAYS,
    PORTABLE,
    SPECIALIZED,
    TENON,
    Contender,
    fastest,
    race,
    run_alone,
    spelled,
    without_stragglers,
)
from .report import Row

PYTHON_PEERS = {
    "Halide": "peers.halide_peer",
    "TVM": "peers.tvm_peer",
    "libmvec": "peers.libmvec_peer",
    "NumPy": "peers.numpy_peer",
    "SciPy": "peers.scipy_peer",
    "OpenCV": "peers.opencv_peer",
    "XLA": "peers.xla_peer",
    "ONNX": "peers.onnx_peer",
    "C": "peers.c_peer",
    "fastC": "peers.fast_c_peer",
}
# Peers that are Tenon on a simpler case, whose name lacks these words.
SIMPLER = {
    "fixed": ("open", "strided"),
    "unfused": ("bias", "relu"),
    "full": ("causal",),
    "built-in": ("tile",),
}
ONE_THREAD = "one thread"


def build(name: Name) -> Case:
    try:
        return FAMILIES[name.family](name)
    except (IndexError, ValueError) as error:
        raise CaseError(f"expected {FAMILIES[name.family].__doc__} ({error})") from error


def hand_schedule(case: Case, settings: Settings) -> str:
    """The case's own, or the tutorial's with as many bytes in a tile's row for f64 as for f32."""
    if case.hand is not None:
        return case.hand
    lanes = (64 if case.type == "f32" else 32) // (1 if settings.uses_avx512 else 4)
    return (SOURCES / "gemm_schedule.txt").read_text().replace("WIDTH", str(lanes))


def hint(case: Case) -> str:
    """A schedule that only names the sizes."""
    test = " and ".join(f"{name} == {size}" for name, size in case.open_sizes.items())
    return f"\nschedule {case.kernel_name} when({test}) {{ }}\n" if test else ""


@cache
def python_peer(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(PYTHON_PEERS[name])
    except ImportError as error:
        print(f"{name} is left out: {error}")
        return None


def peer_contenders(peer: str, case: Case, settings: Settings) -> list[Contender]:
    result = []
    for problem in case.problems:
        if peer in native.LIBRARIES:
            result += native.library_contenders(peer, problem, settings)
        elif found := python_peer(peer):
            result += found.contenders(problem, settings)
    return result


def check(contender: Contender, case: Case) -> None:
    expected = [*case.earlier, case.expected]
    outputs = case.tensors[-len(expected) :]
    for output in outputs:
        poison(output)
    contender.measure(1)
    contender.finish()
    for output, right in zip(outputs, expected, strict=True):
        require_agreement(output, right, case.tolerance)


def figure(case: Case, seconds: float) -> tuple[float, str]:
    if case.is_timed:
        return 1e6 * seconds, "us"
    if not case.operations:
        return case.bytes / 1e9 / seconds, "GB/s"
    return case.operations / 1e9 / seconds, "GOP/s" if "i8" in case.type else "GFLOP/s"


class Contest:
    def __init__(self, name: Name, settings: Settings, stack: ExitStack) -> None:
        self.name, self.settings, self.stack = name, settings, stack
        self.case = build(name)
        self.row = Row(name.text, tensor_bytes=sum(x.nbytes for x in self.case.tensors))
        self.contenders: list[Contender] = []

    def admit(self, contender: Contender, case: Case) -> None:
        self.stack.callback(contender.close)
        check(contender, case)
        self.contenders.append(contender)

    def user_tile(self) -> str:
        return user_tile.schedule(self.case, self.settings) if "tile" in self.name else ""

    def add_tenon(self, schedule: str) -> None:
        """The row gets the longest compile time and the most scratch memory of any spelling."""
        row, simulated = self.row, self.settings.simulated
        settings = replace(self.settings, threads=simulated or self.settings.threads)
        twins = [] if schedule or simulated or settings.loop else self.case.twins
        for i, case in enumerate([self.case, *twins]):
            try:
                contender, job = native.kernel_contender(
                    spelled(TENON, i), case, schedule, settings
                )
                contender.kernel = case.spelling
                self.admit(
                    native.overlapped(contender, simulated) if simulated else contender, case
                )
            except CaseError as error:
                row.error = f"twin{i + 1}: " * bool(twins) + str(error)
                return
            seconds = job.seconds
            if not case.is_generated:  # those are too many to compile twice
                seconds = min(seconds, native.compile_seconds(case.text + schedule, settings))
            row.spellings.append(case.spelling)
            row.compile_ms = max(row.compile_ms or 0, 1e3 * seconds)
            row.scratch = max(row.scratch or 0, job.scratch_bytes)

    def add_kernel(self, label: str, case: Case, schedule: str) -> None:
        settings = replace(self.settings, specializes=label == SPECIALIZED)
        try:
            contender, job = native.kernel_contender(label, case, schedule, settings)
            contender.kernel = f"{1e3 * job.seconds:.0f} ms, {job.scratch_bytes / 1024:.0f} K"
            self.admit(contender, case)
        except CaseError as error:
            self.row.error = self.row.error or f"{label}: {error}"

    def add_simpler(self, peer: str) -> None:
        """It gets the same buffers, since their addresses alone can cost a few percent."""
        case = build(self.name.without(*SIMPLER[peer]))
        case.tensors = self.case.tensors[: len(case.tensors) - 1] + self.case.tensors[-1:]
        self.add_kernel(peer, case, "")

    def add_linked(self, form: str, schedule: str) -> None:
        try:
            case = replace(self.case, earlier=[])  # the program gives back its last output alone
            contender, cost = linked.contender(form, case, schedule, self.settings)
            self.admit(contender, case)
            if form == PORTABLE:
                self.row.portable = cost
        except CaseError as error:
            self.row.error = f"{form}: {error}"

    def add_peer(self, peer: str, schedule: str) -> None:
        if peer == "hand":
            if steps := hand_schedule(self.case, self.settings):
                self.add_kernel(peer, self.case, steps)
        elif peer == HINTED:
            self.add_kernel(peer, self.case, hint(self.case))
        elif peer == SPECIALIZED:
            self.add_kernel(peer, self.case, schedule)
        elif peer in SIMPLER:
            self.add_simpler(peer)
        elif peer in (*linked.FORMS, PORTABLE):
            self.add_linked(peer, schedule)
        else:
            self.add_library(peer)

    def add_library(self, peer: str) -> None:
        case = replace(self.case, tolerance=max(self.case.tolerance, self.case.peer_tolerance))
        for contender in peer_contenders(peer, case, self.settings):
            try:
                self.admit(contender, case)
            except CaseError as error:
                way = f" with {contender.kernel}" * bool(contender.kernel)
                self.row.note += f"[{contender.name}{way} is {error}]"

    def add_limits(self) -> None:
        for contender in native.limits(self.name, self.case, self.settings):
            self.stack.callback(contender.close)
            contender.measure(1)
            self.contenders.append(contender)

    def race_peers(self, peers: tuple[str, ...], schedule: str) -> None:
        """With a schedule, the automatic one runs beside it."""
        if schedule:
            self.add_kernel("automatic", self.case, "")
        for peer in peers:
            self.add_peer(peer, schedule)
        is_generated = self.case.is_generated
        if not self.case.is_timed or (is_generated and peers):
            self.add_limits()
        drops_stragglers = is_generated and len(peers) > 1
        entered = without_stragglers(self.contenders) if drops_stragglers else self.contenders
        race(entered, self.settings)

    def record(self, peers: tuple[str, ...]) -> None:
        row = self.row
        for name, one in fastest(self.contenders).items():
            value, row.unit = figure(self.case, one.best)
            if name == TENON:
                row.tenon = value
            else:
                (row.peers if name in peers else row.others)[name] = (value, one.kernel)
        row.compares_forms = set(peers) <= set(linked.FORMS)
        if LIMIT in row.others and row.tenon:
            share = row.tenon / row.others[LIMIT][0]
            row.share = 1 / share if self.case.is_timed else share


def run_case(name: Name, peers: tuple[str, ...], schedule: str, settings: Settings) -> Row:
    with ExitStack() as stack:
        contest = Contest(name, settings, stack)
        contest.add_tenon(schedule or contest.user_tile())
        if settings.simulated:
            peers = (ONE_THREAD,)
            contest.add_kernel(ONE_THREAD, contest.case, schedule)
            race(contest.contenders, settings)
        elif not settings.loop:
            contest.race_peers(peers, schedule)
        elif contest.contenders:
            run_alone(contest.contenders[0], settings.loop)
        contest.record(tuple(peer for peer in peers if peer not in OWN_WAYS))
        return contest.row
