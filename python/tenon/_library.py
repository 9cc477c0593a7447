"""libtenon, and the part of its headers that the package uses."""

import ctypes
import os
from collections.abc import Callable
from ctypes import POINTER, Structure, c_bool, c_char, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path


class Error(Exception):
    """Tenon refused a text, an option or a call."""


INPUT, SCALAR, OUTPUT, SIZE = range(4)
UNKNOWN_SIZE = -(2**63)


class tn_define(Structure):
    _fields_ = (("name", c_char_p), ("value", c_int64))


class tn_options(Structure):
    _fields_ = (
        ("target", c_char_p),
        ("threads", c_int),
        ("defines", POINTER(tn_define)),
        ("define_count", c_int),
        ("links", c_void_p),
        ("link_count", c_int),
        ("libraries", POINTER(c_char_p)),
        ("library_count", c_int),
        ("cache", c_char_p),
        ("cache_bytes", c_int64),
        ("c_compiler", c_char_p),
        ("ignores_unknown_defines", c_bool),
        ("specializations", c_int),
    )


class tn_argument(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("kind", c_int),
        ("type", c_int),
        ("rank", c_int),
        ("shape", POINTER(c_int64)),
        ("description", c_char_p),
        ("is_prepared", c_bool),
    )


class tn_call_error(Structure):
    _fields_ = (("argument", c_int), ("text", c_char * 252))


class tn_shape(Structure):
    _fields_ = (("extents", c_int64 * 24), ("strides", c_int64 * 24), ("alignment", c_int64))


def _load() -> ctypes.CDLL:
    path = os.environ.get("TENON_LIBRARY") or str(Path(__file__).with_name("libtenon.so"))
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(
            f"cannot load libtenon: {error}\n"
            "  hint: install the package with pip, or set TENON_LIBRARY to a libtenon.so"
        ) from None


lib = _load()
for _name, _result, _arguments in [
    ("tn_type_name", c_char_p, [c_int]),
    ("tn_result_text", c_char_p, [c_int]),
    ("tn_parse", c_void_p, [c_char_p, c_size_t, c_char_p]),
    ("tn_program_free", None, [c_void_p]),
    ("tn_program_error", c_char_p, [c_void_p]),
    ("tn_program_kernel_count", c_int, [c_void_p]),
    ("tn_program_kernel_at", c_void_p, [c_void_p, c_int]),
    ("tn_kernel_name", c_char_p, [c_void_p]),
    ("tn_error", c_char_p, [c_void_p]),
    ("tn_jit", c_void_p, [c_void_p, POINTER(tn_options)]),
    ("tn_module_free", None, [c_void_p]),
    ("tn_module_argument_count", c_int, [c_void_p]),
    ("tn_module_argument", POINTER(tn_argument), [c_void_p, c_int]),
    ("tn_module_prepare", c_int, [c_void_p, POINTER(c_void_p), c_void_p]),
    ("tn_module_run", c_int, [c_void_p, c_void_p, c_void_p]),
    ("tn_module_release", None, [c_void_p, c_void_p]),
    ("tn_call", c_int, [c_void_p, c_void_p, c_int, c_void_p]),
    ("tn_infer_sizes", c_int, [c_void_p, c_void_p, c_int, c_void_p, c_void_p]),
    ("tn_infer_shape", c_int, [c_void_p, c_void_p, c_int, c_void_p, c_void_p]),
]:
    _function = getattr(lib, _name)
    _function.restype, _function.argtypes = _result, _arguments


def message(text: bytes) -> str:
    """A message may have been cut in the middle of a character."""
    return text.decode(errors="replace")


def checked(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function whose last parameter is a tn_call_error."""
    error = tn_call_error()
    if function(*arguments, ctypes.byref(error)):
        raise Error(message(error.text))
