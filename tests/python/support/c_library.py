"""The C library, called through ctypes as a C program would call it."""

import ctypes
import re
import subprocess
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[3]
HEADER = (ROOT / "include/truegraph.h").read_text()


def _codes(enum):
    body = re.search(rf"typedef enum {enum} {{(.*?)}}", HEADER, re.DOTALL)[1]
    return {name: code for code, name in enumerate(re.findall(r"^    TG_(\w+)", body, re.M))}


KINDS = _codes("tg_argument_kind")
DTYPES = {
    dtype: _codes("tg_dtype")[name]
    for name, dtype in [
        ("BOOL", torch.bool),
        ("U8", torch.uint8),
        ("I32", torch.int32),
        ("I64", torch.int64),
        ("F32", torch.float32),
        ("F64", torch.float64),
    ]
}


class Axis(ctypes.Structure):
    _fields_ = (("size", ctypes.c_int64), ("name", ctypes.c_char_p))


class Argument(ctypes.Structure):
    pass


Argument._fields_ = (
    ("kind", ctypes.c_int),
    ("name", ctypes.c_char_p),
    ("tensor", ctypes.c_void_p),
    ("integer", ctypes.c_int64),
    ("real", ctypes.c_double),
    ("string", ctypes.c_char_p),
    ("items", ctypes.POINTER(Argument)),
    ("count", ctypes.c_size_t),
)


class RefusedError(Exception):
    pass


def load(prefix_flags, folder):
    """The public functions by name. The library is static, so a shared one hands out addresses."""
    names = re.findall(r"^\w[\w *]*\b(tg_\w+)\(", HEADER, re.M)
    source = folder / "addresses.c"
    lines = [f"void *address_of_{name} = (void *){name};" for name in names]
    source.write_text("\n".join(["#include <truegraph.h>", *lines, ""]))
    shared = folder / "addresses.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", shared, *prefix_flags], check=True)
    library = ctypes.CDLL(str(shared))
    returns = {"tg_context_new": ctypes.c_void_p, "tg_context_message": ctypes.c_char_p}
    return {
        name: ctypes.CFUNCTYPE(returns.get(name, ctypes.c_int))(
            ctypes.c_void_p.in_dll(library, f"address_of_{name}").value
        )
        for name in names
    }


def _argument(value):
    if value is None:
        return Argument(KINDS["ARGUMENT_NONE"])
    if isinstance(value, ctypes.c_void_p):
        return Argument(KINDS["ARGUMENT_TENSOR"], tensor=value)
    if isinstance(value, torch.dtype):
        return Argument(KINDS["ARGUMENT_DTYPE"], integer=DTYPES[value])
    if isinstance(value, int):
        kind = "ARGUMENT_BOOL" if isinstance(value, bool) else "ARGUMENT_INTEGER"
        return Argument(KINDS[kind], integer=value)
    if isinstance(value, float):
        return Argument(KINDS["ARGUMENT_REAL"], real=value)
    if isinstance(value, str):
        return Argument(KINDS["ARGUMENT_STRING"], string=value.encode())
    items = (Argument * len(value))(*map(_argument, value))
    return Argument(KINDS["ARGUMENT_LIST"], items=items, count=len(value))


class Program:
    def __init__(self, functions):
        self._functions = functions
        self._context = ctypes.c_void_p(functions["tg_context_new"](None))
        self._handle = ctypes.c_void_p()
        assert functions["tg_program_new"](self._context, b"Test", ctypes.byref(self._handle)) == 0

    def close(self):
        self._functions["tg_context_free"](self._context)

    def _do(self, name, *args):
        if self._functions[f"tg_program_{name}"](self._handle, *args) != 0:
            raise RefusedError(self._functions["tg_context_message"](self._context).decode())

    def input(self, name, example, axis_names):
        axes = [Axis(size, axis) for size, axis in zip(example.shape, axis_names, strict=True)]
        tensor = ctypes.c_void_p()
        rank = ctypes.c_size_t(len(axes))
        array = (Axis * len(axes))(*axes)
        self._do("input", name.encode(), DTYPES[example.dtype], array, rank, ctypes.byref(tensor))
        return tensor

    def call(self, op, kwargs, result_count):
        arguments = [_argument(value) for value in kwargs.values()]
        for argument, name in zip(arguments, kwargs, strict=True):
            argument.name = name.encode()
        results = (ctypes.c_void_p * result_count)()
        array = (Argument * len(arguments))(*arguments)
        counts = ctypes.c_size_t(len(arguments)), ctypes.c_size_t(result_count)
        self._do("call", op.encode(), array, counts[0], results, counts[1])
        return [ctypes.c_void_p(result) for result in results]

    def output(self, name, tensor):
        self._do("output", name.encode(), tensor)

    def write_onnx(self, path):
        self._do("write_onnx", bytes(path), 0)
