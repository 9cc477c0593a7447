"""The command line."""

import argparse
import faulthandler
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from models import networks, smollm2

from . import costs, linked, native, report, targets
from .case import BUILD, CaseError, Name, Settings
from .contest import PYTHON_PEERS, SIMPLER, build, run_case
from .families import FAMILIES
from .race import OWN_WAYS
from .report import Row
from .suites import SUITES

# Suites that are not a race over kernels: each one's target, and what gives its rows.
SPECIAL: dict[str, tuple[str, Callable[[Settings, str], Iterable[Row]]]] = {
    "calls": ("", costs.calls),
    "compile": ("2x against Halide's JIT, and about 25 ms for a GEMM", costs.against_halide),
    "stages": ("ten times the stages in at most ten times as long", costs.stages),
    "models": (networks.GOAL, networks.rows),
    "smollm2": (smollm2.GOAL, smollm2.rows),
}
SLOW = ("halide", "tvm")  # `all` runs them last
VARIANTS = ("move-malloc", "move-open", "drawn-open")  # a word does not search these, nor the slow
OWN_PEERS = ("polybench", "loops", "drawn", "einsum")  # families that race their suite's peers
RESULTS = BUILD / "results.tsv"
PEERS = (*native.LIBRARIES, *PYTHON_PEERS, *SIMPLER, *linked.FORMS, *OWN_WAYS, "none")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/run",
        description="Races Tenon against its peers and the limits of this machine.",
        epilog=f"suites: {' '.join([*SUITES, *SPECIAL])}\n\ncases:\n"
        + "\n".join(f"  {family.__doc__}" for family in FAMILIES.values()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("what", nargs="*", help="all, a suite, SUITE/WORD, a word of cases' names, or any case")
    add("--threads", type=int, default=1)
    add("--seed", type=int, default=1, help="for the fresh shapes")
    add("--target", default="host", help="x86-64-v3 holds the peers to AVX2 too")
    add("--quick", action="store_true", help="fewer rounds, and no large cases")
    add("--seconds", type=float, default=0.35, help="of racing for each case")
    add("--peers", nargs="+", choices=PEERS, help="instead of the suite's")
    add("--schedule", type=Path, metavar="FILE", help="a schedule block to append to the kernel")
    add("--list", action="store_true", help="print the cases' names")
    add("--text", action="store_true", help="print the cases' kernels")
    add("--loop", type=float, default=0, metavar="SECONDS", help="run Tenon alone, for a profiler")
    add("--simulate", type=int, default=0, metavar="N", help="the gain that N threads would bring")
    add("--table", type=Path, metavar="FILE", help="gets the figures of any run")
    add("--plot", action="store_true", help="draw the table; `all` does so too")
    options = parser.parse_args()
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    if options.simulate < 0 or (options.simulate and (options.threads > 1 or options.loop)):
        parser.error("--simulate needs a positive count, and neither --threads nor --loop")
    if options.schedule and not options.schedule.exists():
        parser.error(f"there is no file {options.schedule}")
    return options


class Session:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        seconds = 0.02 if options.quick else options.seconds
        self.settings = Settings(
            options.threads, options.target, options.quick, seconds, options.loop, options.simulate
        )
        self.schedule = options.schedule.read_text() if options.schedule else ""
        self.table = options.table or RESULTS
        self.has_failed = self.has_written = False

    def rows(self, names: list[str], peers: tuple[str, ...]) -> Iterator[Row]:
        peers = tuple(peer for peer in self.options.peers or peers if peer != "none")
        for text in names:
            name = Name(text, self.settings.threads)
            if self.options.list:
                print(text)
            elif self.options.text:
                case = build(name)
                print(
                    f"# {text}\n{case.text}{self.schedule}", *(x.text for x in case.twins), sep=""
                )
            else:
                (BUILD / "last-case").write_text(text)  # for bench/run to name after a crash
                yield run_case(name, peers, self.schedule, self.settings)

    def show(
        self,
        title: str,
        goal: str,
        source: Iterable[Row],
        is_whole: bool,
        verdicts: tuple[targets.Target, ...] = (),
    ) -> None:
        rows: list[Row] = []
        threads, target = self.settings.simulated or self.settings.threads, self.settings.target
        title += " simulated" * bool(self.settings.simulated)
        for row in source:
            if not rows:
                report.print_heading(f"{title}: {target}, threads {threads}")
            report.print_row(row)
            rows.append(row)
        self.has_failed |= any(row.error for row in rows)
        if len(rows) > 1 or (rows and is_whole):
            report.print_summary(rows, "" if self.settings.simulated else goal)
            if verdicts:
                targets.print_verdicts(rows, verdicts)
        is_usual = not (self.schedule or self.options.peers or self.options.loop)
        if rows and (self.options.table or (is_whole and is_usual and not self.options.quick)):
            report.update_table(self.table, title, threads, target, rows, is_whole)
            self.has_written = True

    def run_suite(self, title: str, word: str) -> bool:
        """Whether the suite has such a case."""
        if title in SPECIAL:
            goal, source = SPECIAL[title]
            if not (self.options.list or self.options.text):
                self.show(title, goal, source(self.settings, word), not word)
            return True
        suite = SUITES[title]
        names = [x for x in suite.names(self.options.seed, self.settings.quick) if word in x]
        self.show(title, suite.goal, self.rows(names, suite.peers), not word, suite.verdicts)
        return bool(names)

    def run(self, what: str) -> None:
        title, _, word = what.partition("/")
        name = Name(what)
        if what == "all":
            for suite in [*(x for x in SUITES if x not in SLOW), *SPECIAL, *SLOW]:
                self.run_suite(suite, "")
        elif title in SUITES or title in SPECIAL:
            if not self.run_suite(title, word):
                raise CaseError(f"no case of {title} has '{word}' in its name")
        elif name.family in OWN_PEERS:
            self.show("case", "", self.rows([what], SUITES[name.family].peers), False)
        elif name.family in FAMILIES and name.shape:
            self.show("case", "", self.rows([what], native.LIBRARIES), False)
        elif not sum(self.run_suite(x, what) for x in SUITES if x not in (*SLOW, *VARIANTS)):
            raise CaseError(f"'{what}' is no suite or case; see --help")


def main() -> int:
    faulthandler.enable()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    options = parse_arguments()
    session = Session(options)
    native.configure(session.settings)
    wanted = options.what or ([] if options.plot else ["all"])
    try:
        for what in wanted:
            session.run(what)
        if options.plot or ("all" in wanted and session.has_written):
            print(f"\nwrote {session.table} and {report.plot(session.table, options.target)}")
    except CaseError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return int(session.has_failed)


if __name__ == "__main__":
    sys.exit(main())
