"""One line for each case, a summary for each suite, a table and a plot."""

import csv
import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from .case import CaseError
from .linked import ObjectCost
from .race import TENON, spelled

COLUMNS = "suite case threads target unit tenon best_peer best ratio share compile_ms scratch peers"
COLUMNS += " tensor_bytes twin_ratio figures"


@dataclass
class Row:
    case: str
    unit: str = ""  # a rate, such as GFLOP/s, or else a time
    tenon: float = 0
    peers: dict[str, tuple[float, str]] = field(default_factory=dict)  # figure and kernel
    others: dict[str, tuple[float, str]] = field(default_factory=dict)  # shown, but not rivals
    share: float | None = None  # of the machine's limit
    compile_ms: float | None = None
    scratch: int | None = None
    note: str = ""
    error: str = ""
    compares_forms: bool = False  # the peers are Tenon too, so none may lag
    tensor_bytes: int = 0
    spellings: list[str] = field(default_factory=list)  # that Tenon ran
    portable: ObjectCost | None = None

    @property
    def figures(self) -> dict[str, float]:
        """Of every contender."""
        return {TENON: self.tenon} | {x: y for x, (y, _) in (self.peers | self.others).items()}

    @property
    def twin_ratios(self) -> list[float]:
        """Each spelling's time over that of the fastest, if there are several."""
        times = [self.figures[spelled(TENON, i)] for i in range(len(self.spellings))]
        return [x / min(times) for x in times] if len(times) > 1 else []

    @property
    def best_peer(self) -> str | None:
        pick = max if self.unit.endswith("/s") else min
        return pick(self.peers, key=lambda name: self.peers[name][0], default=None)

    @property
    def ratio(self) -> float | None:
        """Above 1 where Tenon is ahead. Among its own forms, the least speed over the greatest."""
        if self.error or not self.best_peer:
            return None
        if self.compares_forms:
            figures = [self.tenon, *(figure for figure, _ in self.peers.values())]
            return min(figures) / max(figures)
        ratio = self.tenon / self.peers[self.best_peer][0]
        return ratio if self.unit.endswith("/s") else 1 / ratio

    def rivals(self) -> str:
        return "  ".join(
            f"{name} {figure:.4g}" + f" ({kernel})" * bool(kernel)
            for name, (figure, kernel) in (self.peers | self.others).items()
        )


def cell(value: float | None, form: str, width: int) -> str:
    return ("" if value is None else form.format(value)).rjust(width)


def print_heading(title: str) -> None:
    print(f"\n{title:<46} {'Tenon':>7} {'':<7}  ratio limit  compile  scratch  peers")


def print_row(row: Row) -> None:
    if row.error:
        print(f"{row.case:<46} FAILED: {row.error}  {row.rivals()}")
        return
    kibibytes = None if row.scratch is None else row.scratch / 1024
    twins = ", ".join(f"{x} {y:.2f}" for x, y in zip(row.spellings, row.twin_ratios, strict=False))
    print(
        f"{row.case:<46} {row.tenon:7.4g} {row.unit:<7}{cell(row.ratio, ' {:.2f}x', 7)}"
        f"{cell(row.share, '{:.0%}', 6)}{cell(row.compile_ms, '{:.0f} ms', 9)}"
        f"{cell(kibibytes, '{:.0f} K', 9)}  {f'[{twins}]  ' * bool(twins)}"
        f"{row.rivals()}  {row.note}".rstrip()
    )


def print_summary(rows: list[Row], goal: str) -> None:
    said = []
    if ratios := [(row.ratio, row.case) for row in rows if row.ratio]:
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        said.append("geometric mean {:.2f}x, worst {:.2f}x ({})".format(mean, *min(ratios)))
    if shares := [row.share for row in rows if row.share]:
        said.append(f"{statistics.geometric_mean(shares):.0%} of the limit")
    if times := [row.compile_ms for row in rows if row.compile_ms]:
        said.append(f"compiles in {statistics.median(times):.0f} ms, at most {max(times):.0f}")
    if failures := sum(bool(row.error) for row in rows):
        said.append(f"{failures} FAILED")
    if said:
        print("=> " + "; ".join(said))
    if goal:
        print(f"   target: {goal}")


def read_table(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def update_table(
    path: Path, suite: str, threads: int, target: str, rows: list[Row], is_whole: bool
) -> None:
    """Replaces the last figures for these settings: the whole suite's, or those of these cases."""
    key, cases = [suite, str(threads), target], {row.case for row in rows}
    old = [
        x
        for x in read_table(path)
        if [x["suite"], x["threads"], x["target"]] != key or not (is_whole or x["case"] in cases)
    ]
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerows([COLUMNS.split(), *(x.values() for x in old)])
        for row in rows:
            best = row.peers[row.best_peer][0] if row.best_peer else None
            values = [row.unit, row.tenon, row.best_peer, best, row.ratio, row.share]
            values += [row.compile_ms, row.scratch, row.error or f"{row.rivals()}  {row.note}"]
            figures = json.dumps({name: float(f"{x:.4g}") for name, x in row.figures.items() if x})
            values += [row.tensor_bytes, max(row.twin_ratios, default=None), figures]
            cells = [f"{x:.4g}" if isinstance(x, float) else x for x in values]
            writer.writerow([suite, row.case, threads, target, *cells])


def plot(table: Path, target: str) -> Path:
    """Each case as a dot, at its ratio to the best peer."""
    from matplotlib.figure import Figure

    records = [x for x in read_table(table) if x["ratio"] and x["target"] == target]
    if not records:
        raise CaseError(f"{table} has no figures for {target}")
    suites = list(dict.fromkeys(x["suite"] for x in records))
    counts = sorted({int(x["threads"]) for x in records})
    figure = Figure(figsize=(8, 1.2 + 0.45 * len(suites)), layout="constrained")
    axes = figure.subplots()
    for place, threads in enumerate(counts):
        chosen = [x for x in records if int(x["threads"]) == threads]
        shift = 0.3 * (place - (len(counts) - 1) / 2)
        heights = [suites.index(x["suite"]) + shift for x in chosen]
        label = f"{threads} thread" + "s" * (threads > 1)
        axes.scatter([float(x["ratio"]) for x in chosen], heights, s=16, alpha=0.6, label=label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.3g}x")
    axes.set_xlabel("Tenon's speed over the best peer's, one dot for each case")
    axes.set_yticks(range(len(suites)), suites)
    axes.set_ylim(len(suites) - 0.5, -0.5)
    axes.grid(alpha=0.2)
    figure.legend(loc="outside upper right", ncols=len(counts), frameon=False)
    figure.savefig(table.with_suffix(".png"), dpi=110)
    return table.with_suffix(".png")
