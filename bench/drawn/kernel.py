"""Prints statements as a Tenon kernel and as plain C loops."""

import re
from pathlib import Path

from .tensors import Statement, Tensor
from .terms import Term, axis, c_loops, tn_range

PRELUDE = Path(__file__).with_name("prelude.h").read_text()


def with_temporaries(statements: list[Statement]) -> list[Statement]:
    found = list(statements)
    for statement in found:  # which grows
        found += {x.definition for x in statement.value.reads if x.definition} - set(found)
    return sorted(found, key=lambda x: x.place)


def declaration(tensor: Tensor) -> str:
    return f"{tensor.name}: {tensor.type}[{', '.join(x.tn for x in tensor.extents.values())}]"


def tn_statement(s: Statement) -> str:
    def index(x: str) -> str:
        low, high = s.ranges[x]
        if s.target.definition:
            return f"{x} in {high.tn}"
        is_whole = low.tn == "0" and high is s.target.extents[x]
        return x if is_whole or x in s.in_order else f"{x} in {low.tn}..{high.tn}"

    store = f"{s.target.name}[{', '.join(map(index, s.ranges))}] = {s.value.tn}"
    loops = ", ".join(tn_range(x, s.ranges[x]) for x in s.in_order)
    return f"for {loops} {{ {store} }}" if loops else store


def c_statement(s: Statement) -> str:
    loops = c_loops({x: s.ranges[x] for x in s.in_order} | s.ranges)
    return f"{loops}\n        {s.target.element([axis(x) for x in s.ranges]).c} = {s.value.c};"


class Kernel:
    """One spelling. Where its statements use a view of a parameter, it declares the view."""

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor], body: list[Statement]) -> None:
        self.statements = with_temporaries(body)
        used = {x.name: x for s in self.statements for x in (*s.value.reads, s.target)}
        self.inputs = [used.get(x.name, x) for x in inputs]
        self.outputs = [used[x.name] for x in outputs]
        self.tables = [x for x in used.values() if x.table]
        self.temporaries = [x for x in used.values() if x.definition]

    def open_sizes(self, sizes: dict[str, Term]) -> dict[str, int]:
        """In calling order."""
        extents = " ".join(n.tn for x in self.inputs + self.outputs for n in x.extents.values())
        return {name: int(sizes[name]) for name in re.findall("[A-Z]", extents)}

    def tn(self, name: str) -> str:
        inputs, outputs = (", ".join(map(declaration, x)) for x in (self.inputs, self.outputs))
        lines = [f"{declaration(x)} = {x.table}" for x in self.tables]
        lines += map(tn_statement, self.statements)
        return "\n  ".join([f"kernel {name}({inputs}) -> ({outputs}) {{", *lines]) + "\n}\n"

    def c(self, name: str, sizes: dict[str, Term]) -> str:
        """`void name(void *const *t)`, of the inputs, the outputs and the temporaries."""
        parameters = [f"const {x.type} *restrict {x.name}_" for x in self.inputs]
        parameters += [f"{x.type} *restrict {x.name}_" for x in self.outputs + self.temporaries]
        lines = [f"i64 {x} = (volatile i64){{{n}}};" for x, n in self.open_sizes(sizes).items()]
        for x in self.tables:
            lines.append(f"static const {x.type} {x.name}_[] = {{{str(x.table)[1:-1]}}};")
        lines += map(c_statement, self.statements)
        head = f"__attribute__((noinline)) static void {name}_loops({', '.join(parameters)}) {{"
        arguments = ", ".join(f"t[{i}]" for i in range(len(parameters)))
        caller = f"void {name}(void *const *t) {{ {name}_loops({arguments}); }}\n"
        return "\n    ".join([head, *lines]) + "\n}\n" + caller
