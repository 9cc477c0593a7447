"""A contender in a process of its own, so that its memory can be told apart."""

import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from harness.case import CaseError
from harness.race import Contender


class Process:
    """It answers each line of numbers with another. The stack ends it."""

    def __init__(self, stack: ExitStack, command: Sequence[object]) -> None:
        words, pipe = [str(word) for word in command], subprocess.PIPE
        self.child = stack.enter_context(
            subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True)
        )

    def answer(self) -> list[float]:
        assert self.child.stdout
        if line := self.child.stdout.readline():
            return [float(word) for word in line.split()]
        raise CaseError(f"the runner ended with status {self.child.wait()}")

    def ask(self, *numbers: int) -> list[float]:
        print(*numbers, file=self.child.stdin, flush=True)
        return self.answer()

    def timed_by(self, name: str, kernel: str, time: Callable[[int], float]) -> Contender:
        return Contender(name, kernel, time, pool=str(self.child.pid), process=self.child.pid)
