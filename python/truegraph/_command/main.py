"""The command's arguments, messages and exit status."""

from __future__ import annotations

import argparse
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch

from .. import _core
from .._errors import Error, GraphWarning, UsageError
from .._locations import FileKind, classify_file
from . import sources
from .job import Job, Request
from .messages import say

_EXIT_REFUSED, _EXIT_TROUBLE, _EXIT_INTERRUPTED = 1, 2, 130

_DESCRIPTION = """\
Exports a PyTorch model to ONNX, and checks the result in ONNX Runtime.

SOURCE is one of:
  model.pt2            from torch.export.save, with its own example and dynamic sizes
  model.pt             TorchScript; needs --input
  module:factory       a function or class that takes no arguments and returns a model, or
  file.py:factory      (model, args); a model alone needs --input
  name or folder       a transformers model. OUT is then a folder, which for a decoder
                       onnxruntime-genai runs as it is."""

_EPILOG = """\
Loading a .pt2 file, TorchScript or a factory runs its code, so export only what you trust.
The code that comes with a transformers model runs only with --trust-remote-code.

Exit status: 0 if OUT is written, 1 if the model cannot be exported or fails the check, 2 for
wrong use or a source that cannot be loaded."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="truegraph export",
        usage="%(prog)s SOURCE -o OUT [OPTION...]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("source", metavar="SOURCE", help=argparse.SUPPRESS)
    add("-o", "--output", metavar="OUT", required=True, help="the file or folder to write")
    add(
        "--input",
        metavar="SPEC",
        action="append",
        default=[],
        help='one input, as "x=f32[batch,3,height=224,224]". A named size is dynamic, and 2 in '
        "the example unless it is given.",
    )
    add(
        "--opset",
        metavar="N",
        type=int,
        help=f"from {_core.FIRST_OPSET} to {_core.LAST_OPSET} (default: {_core.DEFAULT_OPSET})",
    )
    add("--dtype", choices=["float32", "float16", "bfloat16"], help="convert the model first")
    add("--quantize", choices=["int8", "int4"], help="store weights so, by ONNX Runtime's tools")
    add("--no-verify", action="store_true", help="do not compare the result with the model")
    add("--trust-remote-code", action="store_true", help="run a transformers model's own code")
    return parser


def _show_warning(message: Warning | str, category: type[Warning], *_: object) -> None:
    prefix = "warning" if category is GraphWarning else category.__name__
    say(f"{prefix}: {message}")


def _show_failure(error: Exception) -> None:
    """With the model's own lines, or with all if it has none."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if classify_file(frame.filename) is FileKind.USER]
    lines = [*traceback.format_list(own or frames), *traceback.format_exception_only(error)]
    say("truegraph: the export failed, and nothing was written:\n" + "".join(lines).rstrip())


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning  # type: ignore[assignment]
        try:
            _run(options)
        except KeyboardInterrupt:
            return _EXIT_INTERRUPTED
        except (Error, OSError) as error:
            say("\n".join([f"truegraph: {error}", *getattr(error, "__notes__", ())]))
            return _EXIT_TROUBLE if isinstance(error, UsageError | OSError) else _EXIT_REFUSED
        except Exception as error:
            _show_failure(error)
            if options.input:
                say("Does --input fit the model? A named size is 2 unless given, as in `h=224`.")
            return _EXIT_REFUSED
    return 0


def _run(options: argparse.Namespace) -> None:
    request = Request(
        source=options.source,
        output=Path(options.output),
        inputs=options.input,
        opset=options.opset,
        dtype=getattr(torch, options.dtype) if options.dtype else None,
        quantize=options.quantize,
        verify=not options.no_verify,
        trust_remote_code=options.trust_remote_code,
    )
    request.check()
    export, is_folder = sources.exporter(request)
    with Job.in_scratch_folder(request, is_folder) as job:
        export(job)
    for path in job.written:
        size = path.stat().st_size
        amount = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
        say(f"{amount:>10}  {path}", sys.stdout)
