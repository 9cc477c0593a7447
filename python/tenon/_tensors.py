"""Arrays and numbers as DLPack tensors, and new arrays for outputs."""

import ctypes
import math
import numbers
import operator
import sys
from contextlib import suppress
from ctypes import Structure, c_char_p, c_int32, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

_BFLOAT = 4  # kDLBfloat
_READ_ONLY = 1  # DLPACK_FLAG_BITMASK_READ_ONLY


class DLTensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
    )


class DLManagedTensorVersioned(Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("dl_tensor", DLTensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor:
    """An array's DLTensor. The capsule keeps the array's memory alive."""

    def __init__(self, array: Any, holds_bf16: bool = False) -> None:
        # NumPy does not export the bfloat16 of ml_dtypes, so its bits go instead.
        if isinstance(array, np.ndarray) and array.dtype.name == "bfloat16":
            array, holds_bf16 = array.view(np.uint16), True
        try:
            self._capsule = array.__dlpack__(max_version=(1, 0), copy=False)
        except TypeError:  # a producer from before DLPack 1.0
            self._capsule = array.__dlpack__()
        name = _capsule_name(self._capsule)
        address = _capsule_pointer(self._capsule, name)
        self.is_read_only = False
        if name == b"dltensor_versioned":
            managed = DLManagedTensorVersioned.from_address(address)
            self.is_read_only = bool(managed.flags & _READ_ONLY)
            address = ctypes.addressof(managed.dl_tensor)
        self.dl = DLTensor.from_buffer_copy(DLTensor.from_address(address))
        if holds_bf16:
            self.dl.code = _BFLOAT

    @property
    def address(self) -> int:
        return int((self.dl.data or 0) + self.dl.byte_offset)


def _dtype_name(type_name: str) -> str:
    """f32 is float32, in NumPy and in PyTorch."""
    prefix = type_name.rstrip("0123456789")
    kind = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}[prefix]
    return kind + type_name.removeprefix(prefix)


def _bf16_bits(value: float) -> int:
    """Rounds once, to 8 significant bits; going through f32 would round twice."""
    with suppress(OverflowError, ValueError):  # infinities and NaN stay as they are
        step = 2.0 ** (max(math.frexp(value)[1], -125) - 8)
        value = math.copysign(round(value / step) * step, value)
    return int(np.array(value, np.float32).view(np.uint32)) >> 16


def as_integer(value: Any, type_name: str) -> int:
    limits = np.iinfo(_dtype_name(type_name))
    if not isinstance(value, numbers.Integral) or not limits.min <= int(value) <= limits.max:
        raise ValueError(f"must be an integer that fits {type_name}, but is {value!r}")
    return operator.index(value)


def from_number(value: Any, type_name: str) -> Tensor:
    if "f" not in type_name:
        return Tensor(np.array(as_integer(value, type_name), _dtype_name(type_name)))
    if not isinstance(value, numbers.Real):
        raise ValueError(f"must be a number, but is {value!r}")
    if type_name == "bf16":
        return Tensor(np.array(_bf16_bits(float(value)), np.uint16), holds_bf16=True)
    return Tensor(np.array(value, _dtype_name(type_name)))


def from_array(array: Any) -> Tensor:
    if not hasattr(array, "__dlpack__"):
        raise ValueError(f"must be an array, but has type {type(array).__name__}")
    try:
        return Tensor(array)
    except (BufferError, RuntimeError, TypeError) as error:
        raise ValueError(f"cannot be shared through DLPack: {error}") from error


def is_torch(array: object) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def zeros(
    type_name: str, extents: list[int], strides: list[int], alignment: int, for_torch: bool
) -> Any:
    """Strides are in elements, and the alignment is in bytes."""
    width = int(type_name.lstrip("bfiu")) // 8
    reaches = [s * (n - 1) for s, n in zip(strides, extents, strict=True) if all(extents)]
    before = -sum(reach for reach in reaches if reach < 0) * width
    size = (sum(map(abs, reaches)) + 1) * width
    memory = np.zeros(size + alignment, np.uint8)
    start = before + -(memory.ctypes.data + before) % alignment
    bits = np.ndarray(extents, f"i{width}", memory, start, [s * width for s in strides])
    if for_torch:
        torch = sys.modules["torch"]
        return torch.from_numpy(bits).view(getattr(torch, _dtype_name(type_name)))
    try:
        return bits.view(_dtype_name(type_name))
    except TypeError:
        raise ValueError("has type bf16, which NumPy lacks until ml_dtypes is imported") from None
