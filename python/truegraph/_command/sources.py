"""What kind of thing SOURCE is, and the loading of files and factories."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import sys
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from .._errors import UsageError
from . import inputs
from .example import Example, converted
from .job import Job, Request
from .messages import loading, require

_FACTORY = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[\w.]+)")
_MODEL_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = frozenset({".bin", ".ckpt", ".onnx", ".pt", ".pt2", ".pth", ".py", ".ts"})

Arguments = Sequence[Any] | dict[str, Any] | None
Loader = Callable[[Request], tuple[Any, Arguments]]


def exporter(request: Request) -> tuple[Callable[[Job], None], bool]:
    """The function that exports the source, and whether it writes a folder."""
    source = request.source
    if os.path.isfile(source):
        return _file_exporter(source), request.output.is_dir()
    if _FACTORY.fullmatch(source) and not os.path.isdir(source):
        return functools.partial(_export_module, _from_factory), request.output.is_dir()
    is_name = _MODEL_NAME.fullmatch(source) and Path(source).suffix not in _FILE_SUFFIXES
    if not (is_name or os.path.isdir(source)):
        raise UsageError(f"there is no file or folder {source}")
    require("a model's name or folder", "transformers", "onnx")
    from . import pretrained

    return pretrained.export, request.output.suffix != ".onnx"


def _file_exporter(path: str) -> Callable[[Job], None]:
    members: set[str] = set()
    with open(path, "rb") as file, loading(path):
        if zipfile.is_zipfile(file):
            members = {name.rpartition("/")[2] for name in zipfile.ZipFile(file).namelist()}
    if members & {"archive_format", "serialized_exported_program.json"}:
        return _export_program
    if "constants.pkl" in members:
        return functools.partial(_export_module, _from_script)
    if path.endswith(".py"):
        raise UsageError(f"name the function that makes the model, as in {path}:build")
    found = "is a checkpoint of `torch.save`" if "data.pkl" in members else None
    raise UsageError(
        f"{path} {found or 'is neither a whole .pt2 file nor TorchScript'}. For weights alone, "
        "write a function that builds the model and loads them, and export `file.py:function`."
    )


def _export_program(job: Job) -> None:
    request = job.request
    given = inputs.parse(request.inputs)
    job.announce(f"Loading {request.source}")
    with loading(request.source), open(request.source, "rb") as file:
        program = torch.export.load(file)
    if request.dtype and any(
        tensor.is_floating_point() and tensor.dtype != request.dtype
        for tensor in program.state_dict.values()
    ):
        raise UsageError("a .pt2 file has its types built in; convert the model before saving it")
    if given:
        keywords = program.example_inputs[1].keys() if program.example_inputs else set()
        example = inputs.example_of(program.module(), given, None, keywords)
    elif program.example_inputs:
        example = Example(program, *program.example_inputs)
    else:
        raise _needs_inputs(request)
    job.write(example, job.main_file)


def _export_module(load: Loader, job: Job) -> None:
    request = job.request
    given = inputs.parse(request.inputs)
    job.announce(f"Loading {request.source}")
    with loading(request.source):
        model, args = load(request)
    if isinstance(model, nn.Module):
        model.eval()
        if request.dtype:
            model.to(request.dtype)
    if given:
        example = inputs.example_of(model, given, request.dtype)
    elif isinstance(args, dict):
        example = Example(model, (), converted(args, request.dtype))
    elif args is not None:
        example = Example(model, converted(args, request.dtype))
    else:
        raise _needs_inputs(request)
    job.write(example, job.main_file)


def _needs_inputs(request: Request) -> UsageError:
    return UsageError(
        f'{request.source} has no example. Give each input, as in --input "x=f32[batch,3,224,224]"'
    )


def _from_script(request: Request) -> tuple[Any, None]:
    return torch.jit.load(request.source, map_location="cpu"), None


def _imported(module: str) -> ModuleType:
    """By its name, or by its file, whose name may be another module's or no module's at all."""
    if not module.endswith(".py"):
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(module)
    file = Path(module).resolve(strict=True)
    sys.path.insert(0, str(file.parent))
    spec = None if "." in file.stem else importlib.util.find_spec(file.stem)
    if spec and spec.origin and Path(spec.origin).resolve() == file:
        return importlib.import_module(file.stem)
    spec = importlib.util.spec_from_file_location("__factory__", file)
    assert spec and spec.loader
    loaded = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def _from_factory(request: Request) -> tuple[Any, Arguments]:
    module, _, name = request.source.rpartition(":")
    found = functools.reduce(getattr, name.split("."), _imported(module))
    made: Any = found if isinstance(found, nn.Module) else found()  # type: ignore[operator]
    model, args = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    if not callable(model) or not isinstance(args, Tensor | tuple | list | dict | None):
        raise UsageError(
            f"{request.source} must return a model, or (model, args), not {type(made).__name__}"
        )
    return model, (args,) if isinstance(args, Tensor) else args
