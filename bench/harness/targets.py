"""Judges the rows of generated kernels, each spelling as a kernel of its own."""

import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .race import HINTED, PORTABLE, SPECIALIZED, TENON, spelled
from .report import Row

WORST_LISTED = 25

Ratios = list[tuple[float, str]]  # each with its spelling's name, the worst first


class Target(NamedTuple):
    title: str
    rivals: Callable[[Row, int], list[str]]  # of a row's spelling; the best of them counts
    least: float = 0  # ratio of speeds that each spelling should reach
    mean: float = 0  # likewise for their geometric mean
    own: str = TENON  # the contender that is judged


def twins(row: Row, _: int) -> list[str]:
    return [spelled(TENON, i) for i in range(len(row.spellings))] if len(row.spellings) > 1 else []


def fixed(_: Row, spelling: int) -> list[str]:
    return [] if spelling else ["fixed"]


DRAWN = (
    Target("C", lambda _, i: [spelled("C", i)], 0.9),
    Target("C with -ffast-math", lambda _, i: [spelled("fastC", i)]),
    Target("the best twin", twins, 1 / 1.25),
    Target("NumPy and XLA", lambda *_: ["NumPy", "XLA"], 0.9, 3.5),
    Target("OpenCV", lambda *_: ["OpenCV"], 0.8, 2),
    Target("fixed sizes", fixed, 1 / 3, 0.8),
    Target("fixed sizes, from a portable object", fixed, 1 / 3, 0.8, PORTABLE),
    Target("fixed sizes, with a hint", fixed, mean=0.97, own=HINTED),
    Target("fixed sizes, once specialized", fixed, mean=0.97, own=SPECIALIZED),
)
EINSUM = (Target("numpy.einsum", lambda *_: ["NumPy"], 0.95, 2),)


def ratios(target: Target, rows: list[Row]) -> Iterator[tuple[float, str]]:
    """Tenon's speed over the rival's, and the name that runs that spelling alone."""
    for row in rows:
        times = row.figures
        for i in range(0 if row.error else len(row.spellings)):
            rivals = [times[x] for x in target.rivals(row, i) if x in times]
            if rivals and target.own in times:
                name = row.case + f"-twin{i + 1}" * (len(row.spellings) > 1)
                yield min(rivals) / times[spelled(target.own, i)], name


def print_misses(judged: list[tuple[Target, Ratios]]) -> None:
    misses: dict[str, list[tuple[float, str]]] = {}
    for target, found in judged:
        for ratio, name in found:
            if ratio < target.least:
                said = f"{ratio:.3f}x of {target.title}"
                misses.setdefault(name, []).append((ratio / target.least, said))
    if misses:
        print(f"\n{len(misses)} spellings miss a target. The worst first:")
    for name in sorted(misses, key=lambda x: min(misses[x]))[:WORST_LISTED]:
        print(f"   {name}: {', '.join(said for _, said in sorted(misses[name]))}")


def print_means(judged: list[tuple[Target, Ratios]]) -> None:
    for target, found in judged:
        mean = statistics.geometric_mean(ratio for ratio, _ in found)
        said = f"mean {mean:.2f}x" + f" (target {target.mean}x)" * bool(target.mean)
        if target.least:
            under = sum(ratio < target.least for ratio, _ in found)
            said += f", {under} of {len(found)} under {target.least:.2f}x"
        print("=> against {}: {}, worst {:.3f}x ({})".format(target.title, said, *found[0]))


def print_costs(rows: list[Row]) -> None:
    if compiled := [x for x in rows if x.compile_ms]:
        slowest = max(compiled, key=lambda x: x.compile_ms or 0)
        print(f"=> longest compile time: {slowest.compile_ms:.0f} ms (target 1000; {slowest.case})")
        share, name = max(((x.scratch or 0) / x.tensor_bytes, x.case) for x in compiled)
        print(f"=> most scratch memory: {share:.2f} times the inputs and outputs ({name})")
    if built := [(x.portable, x.case) for x in rows if x.portable]:
        seconds, name = max((cost.seconds, name) for cost, name in built)
        sizes = sorted(cost.kibibytes for cost, _ in built)
        print(f"=> longest build of a portable object: {seconds:.2f} s (target 2; {name})")
        print(f"=> its size: {sizes[len(sizes) // 2]} KiB at the median, and at most {sizes[-1]}")


def print_verdicts(rows: list[Row], targets: tuple[Target, ...]) -> None:
    judged = [(target, found) for target in targets if (found := sorted(ratios(target, rows)))]
    print_misses(judged)
    print_means(judged)
    print_costs(rows)
