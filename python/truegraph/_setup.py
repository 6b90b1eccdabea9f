"""Hands the extension the Python objects that it needs; src/python/state.h lists them."""

import types

import torch

from . import _core, _errors, _kernels, _locations, _torch
from ._capture import generators
from ._record import numbers, operators
from ._record.intercepts import INTERCEPTS
from ._record.session import Session
from ._record.shortcuts import SHORTCUTS, add_to_wrappers
from ._record.wrapper import Wrapper


def configure() -> None:
    _core.configure(
        {
            "torch": torch,
            "Tensor": torch.Tensor,
            "Parameter": torch.nn.Parameter,
            "Size": torch.Size,
            "SymInt": torch.SymInt,
            "SymFloat": torch.SymFloat,
            "SymBool": torch.SymBool,
            "Session": Session,
            "Wrapper": Wrapper,
            "Int": numbers.Int,
            "Bool": numbers.Bool,
            "Float": numbers.Float,
            "UsageError": _errors.UsageError,
            "UnsupportedError": _errors.UnsupportedError,
            "GuardError": _errors.GuardError,
            "kernels": _kernels,
            "shortcuts": SHORTCUTS,
            "get_item": torch.Tensor.__getitem__,
            "push_dispatch_mode": _torch.push_dispatch_mode,
            "pop_dispatch_mode": _torch.pop_dispatch_mode,
            "push_function_mode": _torch.push_function_mode,
            "pop_function_mode": _torch.pop_function_mode,
            "is_function_mode_on": _torch.is_function_mode_on,
            "MethodType": types.MethodType,
            "intercepts": INTERCEPTS,
            "draw": generators.draw,
            "describe_operator": operators.describe_operator,
            "classify_file": _locations.classify_file,
            "shown_name": _locations.shown_name,
            "make_wrapper": _torch.make_wrapper,
            "storage_address": _torch.storage_address,
            "is_autocast_on": _torch.is_autocast_on,
            "allow_lazy_negation": _torch.allow_lazy_negation,
        }
    )
    add_to_wrappers()
