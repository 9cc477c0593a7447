"""Keeps what a peer's compiler took long to make."""

import ast
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from harness.case import CACHE, Problem, Settings, digest


def library_path(module: str, way: str, problem: Problem, settings: Settings) -> Path:
    """The name depends on all that the code does, the peer's own source included."""
    source = ast.dump(ast.parse(Path(str(sys.modules[module].__file__)).read_text()))
    has_tensors = [tensor is not None for tensor in problem.tensors]
    key = digest(source, way, problem.sizes, has_tensors, settings.target)
    return CACHE / f"{problem.operation}-{key}.so"


def link(library: Path, inputs: Iterable[Path]) -> None:
    """The library appears whole or not at all."""
    unfinished = library.with_suffix(".part")
    subprocess.run(["cc", "-shared", "-o", unfinished, *inputs, "-lm", "-lpthread"], check=True)
    unfinished.rename(library)
