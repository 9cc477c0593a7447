"""Compiling a text, and calling the result."""

import copy
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import addressof, byref, c_char_p, c_int64, c_void_p, sizeof
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import _tensors
from ._library import (
    INPUT,
    OUTPUT,
    SCALAR,
    SIZE,
    UNKNOWN_SIZE,
    Error,
    checked,
    lib,
    message,
    tn_define,
    tn_options,
    tn_shape,
)
from ._tensors import Tensor


@dataclass(frozen=True, eq=False)
class _Argument:
    position: int
    name: str
    kind: int
    type: str
    rank: int
    description: str
    is_prepared: bool


def _arguments_of(module: int) -> Iterator[_Argument]:
    for position in range(lib.tn_module_argument_count(module)):
        a = lib.tn_module_argument(module, position).contents
        type_name = lib.tn_type_name(a.type).decode()
        yield _Argument(
            position,
            a.name.decode(),
            a.kind,
            type_name,
            a.rank,
            a.description.decode(),
            a.is_prepared,
        )


class _Handle:
    """A pointer that ctypes can pass, and that is freed with its last reference."""

    def __init__(self, pointer: int | None, free: Callable[[c_void_p], None]) -> None:
        self._as_parameter_ = c_void_p(pointer)
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, free, self._as_parameter_).atexit = False


def _pointers(addresses: Sequence[int | None]) -> Any:
    return (c_void_p * len(addresses))(*addresses)


class Kernel:
    """A compiled kernel, which `compile` makes. Any number of threads may call it at once."""

    def __init__(self, name: str, module: int) -> None:
        self.name = name
        self._module = _Handle(module, lib.tn_module_free)
        self._arguments = list(_arguments_of(module))
        self._prepared: dict[_Argument, Tensor] = {}
        self._state: _Handle | None = None

    def __repr__(self) -> str:
        def listed(*kinds: int) -> str:
            arguments = [a for a in self._unprepared() if a.kind in kinds]
            return ", ".join(f"{a.name}: {a.description}" for a in arguments)

        return f"<kernel {self.name}({listed(INPUT, SCALAR)}) -> ({listed(OUTPUT)})>"

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        """Takes the inputs, and any outputs and sizes. Returns the output, or a tuple of them."""
        given = self._bind(self._unprepared(), values, named)
        tensors = self._prepared | {a: self._tensor(a, value) for a, value in given.items()}
        sizes = self._infer_sizes(tensors, self._arguments)
        for_torch = any(map(_tensors.is_torch, given.values()))
        outputs = [a for a in self._arguments if a.kind == OUTPUT]
        for output in outputs:
            if output not in given:
                given[output] = self._allocate(output, sizes, for_torch)
                tensors[output] = self._tensor(output, given[output])
        if not self._state or not self._run_prepared(tensors):
            # A prepared run that fails gives only a code, so tn_call then finds the message.
            checked(lib.tn_call, self._module, self._dlpack(tensors), len(self._arguments))
        return given[outputs[0]] if len(outputs) == 1 else tuple(given[a] for a in outputs)

    def prepare(self, /, *values: Any, **named: Any) -> "Kernel":
        """Does the work on the const inputs once. Returns a kernel that takes the others."""
        constants = [a for a in self._unprepared() if a.is_prepared]
        if not constants:
            raise Error(f"{self.name}: has no const input to prepare")
        given = self._bind(constants, values, named)
        tensors = {a: self._tensor(a, value) for a, value in given.items()}
        sizes = self._infer_sizes(tensors, constants)
        for a, size in zip(self._sizes(), sizes, strict=True):
            if a.is_prepared:
                tensors[a] = self._tensor(a, size)
        state = c_void_p()
        addresses = _pointers([tensors[a].address for a in constants])
        if result := lib.tn_module_prepare(self._module, byref(state), addresses):
            raise Error(f"{self.name}: {message(lib.tn_result_text(result))}")
        prepared = copy.copy(self)
        prepared._prepared = tensors
        prepared._state = _Handle(state.value, partial(lib.tn_module_release, self._module))
        return prepared

    def _unprepared(self) -> list[_Argument]:
        return [a for a in self._arguments if a not in self._prepared]

    def _sizes(self) -> list[_Argument]:
        return [a for a in self._arguments if a.kind == SIZE]

    def _refusal(self, argument: _Argument, cause: str) -> Error:
        return Error(f"{self.name}: argument '{argument.name}' {cause}")

    @contextmanager
    def _blaming(self, argument: _Argument) -> Iterator[None]:
        try:
            yield
        except (ValueError, OverflowError) as error:
            raise self._refusal(argument, str(error)) from None

    def _bind(
        self, arguments: list[_Argument], values: Sequence[Any], named: Mapping[str, Any]
    ) -> dict[_Argument, Any]:
        parameters = [a for a in arguments if a.kind != SIZE]
        if len(values) > len(parameters):
            raise Error(
                f"{self.name}: takes {len(parameters)} arguments, but was given {len(values)}"
            )
        given = dict(zip(parameters, values, strict=False))
        for name, value in named.items():
            # A tensor may share its name with a scalar or a size.
            matches = [a for a in arguments if a.name == name]
            if not matches:
                raise Error(f"{self.name}: has no argument named '{name}'")
            free = [a for a in matches if a not in given]
            if not free:
                raise self._refusal(matches[0], "is given twice")
            given[free[0]] = value
        given = {a: value for a, value in given.items() if value is not None}
        for a in parameters:
            if a.kind != OUTPUT and a not in given:
                raise self._refusal(a, "is missing")
        return given

    def _tensor(self, argument: _Argument, value: Any) -> Tensor:
        with self._blaming(argument):
            if argument.kind in (SCALAR, SIZE) and not hasattr(value, "__dlpack__"):
                return _tensors.from_number(value, argument.type)
            tensor = _tensors.from_array(value)
        if argument.kind == OUTPUT and tensor.is_read_only:
            raise self._refusal(argument, "is an output, but is read-only")
        return tensor

    def _dlpack(self, tensors: Mapping[_Argument, Tensor]) -> Any:
        return _pointers(
            [addressof(tensors[a].dl) if a in tensors else None for a in self._arguments]
        )

    def _infer_sizes(self, tensors: Mapping[_Argument, Tensor], needed: list[_Argument]) -> Any:
        """Checks the tensors, and gives all the sizes. Fails if a `needed` one stays unknown."""
        sizes = (c_int64 * len(self._sizes()))()
        count = len(self._arguments)
        checked(lib.tn_infer_sizes, self._module, self._dlpack(tensors), count, sizes)
        for a, size in zip(self._sizes(), sizes, strict=True):
            if size == UNKNOWN_SIZE and a in needed:
                hint = f"hint: pass it by name, as in {a.name}=8"
                raise self._refusal(a, f"is missing, and the shapes do not determine it\n  {hint}")
        return sizes

    def _allocate(self, output: _Argument, sizes: Any, for_torch: bool) -> Any:
        shape = tn_shape()
        checked(lib.tn_infer_shape, self._module, sizes, output.position, byref(shape))
        extents, strides = shape.extents[: output.rank], shape.strides[: output.rank]
        with self._blaming(output):
            return _tensors.zeros(output.type, extents, strides, shape.alignment, for_torch)

    def _run_prepared(self, tensors: Mapping[_Argument, Tensor]) -> bool:
        # tn_module_run trusts its pointers, so the new outputs are checked first.
        sizes = self._infer_sizes(tensors, self._arguments)
        addresses = {a: tensor.address for a, tensor in tensors.items()}
        for i, a in enumerate(self._sizes()):
            addresses[a] = addressof(sizes) + i * sizeof(c_int64)
        arguments = _pointers([addresses[a] for a in self._unprepared()])
        return not lib.tn_module_run(self._module, self._state, arguments)


def _choose_kernel(program: int, name: str | None) -> tuple[str, int]:
    count = lib.tn_program_kernel_count(program)
    handles = [lib.tn_program_kernel_at(program, i) for i in range(count)]
    kernels = {lib.tn_kernel_name(handle).decode(): handle for handle in handles}
    if not kernels:
        raise Error("the text has no kernel")
    if name is None and count == 1:
        (name,) = kernels
    if name is None or name not in kernels:
        cause = "several kernels" if name is None else f"no kernel named '{name}'"
        raise Error(f"the text has {cause}\n  hint: name one of {', '.join(kernels)}")
    return name, kernels[name]


def _c_string(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise Error(f"{text!r} holds a null character")
    return encoded


def _option(name: str, value: int, type_name: str) -> int:
    """ctypes would wrap an integer that is too large."""
    try:
        return _tensors.as_integer(value, type_name)
    except ValueError as error:
        raise Error(f"'{name}' {error}") from None


def compile(
    text: str,
    name: str | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    target: str | None = None,
    threads: int = 0,
    libraries: Sequence[str | os.PathLike[str]] = (),
    cache: str | os.PathLike[str] | None = None,
) -> Kernel:
    """Compiles the text's only kernel, or the one with that name. `sizes` fixes size names."""
    if isinstance(libraries, str):
        raise Error("'libraries' must be a list of paths")
    defines = [tn_define(_c_string(k), _option(k, v, "i64")) for k, v in (sizes or {}).items()]
    options = tn_options(
        target=None if target is None else _c_string(target),
        threads=_option("threads", threads, "i32"),
        defines=(tn_define * len(defines))(*defines),
        define_count=len(defines),
        libraries=(c_char_p * len(libraries))(*map(_c_string, libraries)),
        library_count=len(libraries),
        cache=None if cache is None else _c_string(cache),
    )
    source = text.encode()
    program = lib.tn_parse(source, len(source), None)
    try:
        if error := lib.tn_program_error(program):
            raise Error(message(error))
        name, kernel = _choose_kernel(program, name)
        module = lib.tn_jit(kernel, options)
        if not module:
            raise Error(message(lib.tn_error(kernel)))
        return Kernel(name, module)
    finally:
        lib.tn_program_free(program)
