"""Every private name of PyTorch that truegraph uses. tests/python/test_torch.py checks each."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Generator, Iterator
from operator import attrgetter
from types import CodeType
from typing import Any

import torch
from torch import Tensor, nn

from . import _undo

_C: Any = torch._C
_Key = _C.DispatchKey

Operator = Any  # a torch._ops.OpOverload
TensorBase = _C.TensorBase
make_wrapper = Tensor._make_wrapper_subclass
storage_address: Callable[[Tensor], int] = _C._storage_address
push_dispatch_mode = _C._push_on_torch_dispatch_stack
pop_dispatch_mode = _C._pop_torch_dispatch_stack
is_function_mode_on: Callable[[], bool] = _C._is_torch_function_mode_enabled
push_function_mode = _C._push_on_torch_function_stack
pop_function_mode = _C._pop_torch_function_stack
set_grad_enabled = _C._set_grad_enabled  # as a function mode sees `enable_grad` and its kin
make_dual = torch._make_dual
dim_arange = torch._dim_arange
reshape_from_tensor = torch._reshape_from_tensor
are_transforms_active: Callable[[], bool] = _C._are_functorch_transforms_active
no_torch_function = _C._disabled_torch_function_impl
sequence_number: Callable[[], int] = _C._autograd._get_sequence_nr
CHOOSING_AN_OVERLOAD = torch._ops.OpOverloadPacket.__call__.__code__
HigherOrderOperator = torch._ops.HigherOrderOperator
CONTROL_FLOW_MODULES = [f"torch._higher_order_ops.{m}" for m in ("cond", "while_loop", "utils")]
flatten, unflatten = torch.utils._pytree.tree_flatten, torch.utils._pytree.tree_unflatten

# What every module has in its `__dict__`, and the part of that which a call may change.
MODULE_INTERNALS = frozenset(vars(nn.Module()))
COMPOSABLE_STATE = "__composable_api_"  # begins the attributes in which FSDP2 keeps its own
PARAMETERS, BUFFERS, CHILDREN = "_parameters", "_buffers", "_modules"
HOOKS = (*sorted(n for n in MODULE_INTERNALS if "_hooks" in n), "_non_persistent_buffers_set")
GLOBAL_HOOKS = tuple(
    table
    for name, table in vars(nn.modules.module).items()
    if name.startswith("_global_") and isinstance(table, dict)
)
# A tensor's two tables of gradient hooks. Each is None until it is first needed.
gradient_hooks: Callable[[Tensor], tuple[Any, Any]] = attrgetter(
    "_backward_hooks", "_post_accumulate_grad_hooks"
)

# Globals that a capture replaces, each as its owner and its name.
COMPILER_FLAGS = (torch.compiler, "_is_compiling_flag"), (torch.compiler, "_is_exporting_flag")
MODE_POPPING = torch.overrides, "_pop_mode_temporarily"
CAUSAL_MASK_TEST = nn.modules.transformer, "_detect_is_causal_mask"
BROADCASTING_IN_DECOMPOSITIONS = torch._refs, "_broadcast_shapes"
BROADCASTING_IN_LOSSES = nn.functional, "_infer_size"  # only older releases have it

# The hooks that every optimizer calls, by any key.
_OPTIMIZER = sys.modules[torch.optim.Optimizer.__module__]
BEFORE_EVERY_STEP: dict[str, object] = _OPTIMIZER._global_optimizer_pre_hooks
AFTER_EVERY_STEP: dict[str, object] = _OPTIMIZER._global_optimizer_post_hooks

# A module's hooks and `forward`, even if `module.compile()` has replaced them.
call_module: Callable[[nn.Module], Callable[..., Any]] = attrgetter("_call_impl")


def schema(operator: Operator) -> Any:
    return operator._schema


def kernel(operator: Operator) -> Callable[..., Any]:
    """Calls the operator with no Python frame in between."""
    return operator._op


def overload_for(name: str, args: Any, kwargs: dict[str, Any]) -> Operator | None:
    """The overload of one of ATen's operators that takes these arguments, if one does."""
    try:
        overload = _C._jit_resolve_packet(f"aten::{name}", *args, **kwargs)
    except RuntimeError:
        return None
    return getattr(getattr(torch.ops.aten, name), overload)


def takes_numbers_as_tensors(operator: Operator) -> bool:
    space, _, name = operator._schema.name.partition("::")
    return space == "prims" or (space == "aten" and _C._should_allow_numbers_as_tensors(name))


def _has_kernel(operator: Operator, key: str) -> bool:
    name = operator.name()
    return _C._dispatch_has_kernel(name) and _C._dispatch_has_kernel_for_dispatch_key(name, key)


def is_composite(operator: Operator) -> bool:
    return _has_kernel(operator, "CompositeImplicitAutograd")


PRINT_OPTIONS = torch._tensor_str.PRINT_OPTS


def is_autocast_on_with_mps() -> bool:
    return _C._is_any_autocast_enabled() or torch.is_autocast_enabled("mps")


# PyTorch's "any" leaves out MPS. The recorder asks at every call, so elsewhere it asks directly.
is_autocast_on: Callable[[], bool] = (
    is_autocast_on_with_mps if torch.backends.mps.is_built() else _C._is_any_autocast_enabled
)


def has_autocast_rule(operator: Operator, device: torch.device) -> bool:
    key = f"Autocast{device.type.upper()}"
    return hasattr(_Key, key) and _has_kernel(operator, key)


def run_composite(operator: Operator, *args: Any, **kwargs: Any) -> Any:
    """Runs the C++ kernel that expresses the operator through others."""
    return operator._op_dk(_Key.CompositeImplicitAutograd, *args, **kwargs)


def decomposition(operator: Operator) -> Callable[..., Any] | None:
    """PyTorch's Python function that expresses the operator through others."""
    import torch._decomp

    table: Any = torch._decomp.decomposition_table
    if operator.namespace == "onnx":
        table = sys.modules["torch.onnx.ops._impl"].ONNX_ATEN_DECOMP_TABLE
    return table.get(operator) or primitive_in_aten(operator)


def primitive_in_aten(operator: Operator) -> Callable[..., Any] | None:
    """For an operator of `prims`, the function that computes it with ATen's."""
    return getattr(operator, "impl_aten", None)


def operator_behind(handle: Any) -> Any:
    """The operator that `torch.library.custom_op` defined; anything else as it is."""
    is_custom = isinstance(handle, torch._library.custom_ops.CustomOpDef)
    return handle._opoverload if is_custom else handle


def allow_lazy_negation() -> None:
    """Inside a dispatch mode, has kernels see conjugate and negative bits until it returns."""
    exclude = _C._dispatch_tls_set_dispatch_key_excluded
    exclude(_Key.Conjugate, False)
    exclude(_Key.Negative, False)
    exclude(_Key.ZeroTensor, False)


def below_autograd() -> contextlib.AbstractContextManager[Any]:
    """Operators reach a mode whole, and nothing counts versions or tracks views."""
    return _C._AutoDispatchBelowADInplaceOrView()


@_undo.scoped
def counting_versions() -> Generator[None, None, None]:
    """Tensors that are made in here count their writes, whatever the caller has switched off."""
    key = _C.DispatchKey.ADInplaceOrView
    with torch.inference_mode(False), _C._SetExcludeDispatchKeyGuard(key, False), torch.no_grad():
        yield


def as_when_dispatched() -> contextlib.AbstractContextManager[Any]:
    """Inside a dispatch mode, brings back autocast as the operator's caller had it."""
    return _C._RestorePythonTLSSnapshot()


def without_autocast() -> contextlib.AbstractContextManager[Any]:
    return _C._DisableAutocast()


def without_function_modes() -> contextlib.AbstractContextManager[Any]:
    return _C.DisableTorchFunction()


class Aside(_undo.Scope):
    """Tensor operations in here are not seen by any mode or subclass."""

    def __enter__(self) -> None:
        super().__enter__()
        _undo.enter(_C._DisableTorchDispatch)
        _undo.later(_C._set_torch_function_state, _C._get_torch_function_state())
        _C._set_torch_function_state(_C._TorchFunctionState.ALL_DISABLED)


# The modes go onto PyTorch's stacks directly: a subclass of TorchDispatchMode would cost a Python
# frame for each operator, and import torch._dynamo.


@_undo.scoped
def dispatch_mode(mode: object) -> Generator[None, None, None]:
    _undo.later(_pop_dispatch_modes, _C._len_torch_dispatch_stack())
    push_dispatch_mode(mode)
    yield


@_undo.scoped
def function_mode(mode: object) -> Generator[None, None, None]:
    _undo.later(_pop_function_modes, _C._len_torch_function_stack())
    push_function_mode(mode)
    yield


class FunctionModePopped(_undo.Scope):
    """Does the job of MODE_POPPING, which an interrupt can make push the mode back much later."""

    def __enter__(self) -> Any:
        super().__enter__()
        count = _C._len_torch_function_stack()
        _undo.later(_push_function_mode_back, _C._get_function_stack_at(count - 1), count)
        return pop_function_mode()


def _push_function_mode_back(mode: object, count: int) -> None:
    if _C._len_torch_function_stack() < count:
        push_function_mode(mode)


def _pop_dispatch_modes(kept: int) -> None:
    while _C._len_torch_dispatch_stack() > kept:
        pop_dispatch_mode(None)


def _pop_function_modes(kept: int) -> None:
    while _C._len_torch_function_stack() > kept:
        pop_function_mode()


def innermost_dispatch_mode() -> object:
    count = _C._len_torch_dispatch_stack()
    return _C._get_dispatch_stack_at(count - 1) if count else None


def set_grad_mode(is_enabled: bool) -> None:
    """Until the innermost scope of `_undo` ends."""
    _undo.later(_C._set_grad_enabled, torch.is_grad_enabled())
    _C._set_grad_enabled(is_enabled)


def use_kernels_as_they_are() -> None:
    """No autograd and no autocast, until the innermost scope of `_undo` ends."""
    set_grad_mode(False)
    _undo.enter(without_autocast)


def add_pre_hook(module: nn.Module, hook: Callable[[nn.Module, Any], None]) -> None:
    """A forward pre-hook, until the innermost scope of `_undo` ends."""
    hooks: Any = module._forward_pre_hooks
    _undo.later(hooks.pop, hook, None)
    hooks[hook] = hook


def leave_inference_mode() -> None:
    """Until the innermost scope of `_undo` ends, which also puts back all this thread's modes."""
    _undo.later(_pop_function_modes, _C._len_torch_function_stack())
    _undo.later(_pop_dispatch_modes, _C._len_torch_dispatch_stack())
    _undo.later(_C._set_torch_function_state, _C._get_torch_function_state())
    _undo.enter(_C._InferenceMode, False)  # saves the dispatch keys and autograd's settings


@_undo.scoped
def without_modes() -> Generator[None, None, None]:
    """Unlike in `Aside`, subclasses get their calls, as they would under `no_grad`."""
    _undo.enter(_C._InferenceMode, False)  # puts back the dispatch keys and autograd's settings
    _C._set_grad_enabled(False)
    for key in (_Key.Python, _Key.PythonTLSSnapshot, _Key.BackendSelect):
        _C._dispatch_tls_set_dispatch_key_excluded(key, False)
    _undo.later(_C._set_torch_function_state, _C._get_torch_function_state())
    _C._set_torch_function_state(_C._TorchFunctionState.ENABLED)
    for count in range(_C._len_torch_function_stack(), 0, -1):
        _undo.later(_push_function_mode_back, _C._get_function_stack_at(count - 1), count)
        pop_function_mode()
    for count in range(_C._len_torch_dispatch_stack(), 0, -1):
        _undo.later(_push_dispatch_mode_back, _C._get_dispatch_stack_at(count - 1), count)
        pop_dispatch_mode(None)
    yield


def _push_dispatch_mode_back(mode: object, count: int) -> None:
    if _C._len_torch_dispatch_stack() < count:
        push_dispatch_mode(mode)


def flex_attention_in_steps(*args: Any, **kwargs: Any) -> Any:
    """The kernel that its higher-order operator has in eager mode, which is made of others."""
    return sys.modules["torch._higher_order_ops.flex_attention"].sdpa_dense(*args, **kwargs)


def is_tensor_check(code: CodeType) -> bool:
    """Whether this is `torch._check_tensor_all`, which raises unless the value it reads is true."""
    return code is torch._check_tensor_all_with.__code__


def eager_stance() -> tuple[Callable[[], object], Callable[[Any], object], object] | None:
    """What reads and what sets the compiler's stance, and the stance that compiles nothing.

    There is none until dynamo is imported, and no compiled function either.
    """
    frames = sys.modules.get("torch._dynamo.eval_frame")
    if frames is None:
        return None
    return lambda: frames._stance, frames._set_stance, frames.DynamoStance("force_eager")


def _is_compiling() -> bool:
    # TorchScript compiles only the first side.
    if torch.jit.is_scripting():  # type: ignore[attr-defined]
        return False
    else:
        return bool(torch.compiler._is_compiling_flag)


def _is_exporting() -> bool:
    return bool(torch.compiler._is_exporting_flag)


def _is_dynamo_compiling() -> bool:
    # TorchScript compiles only the first side.
    if torch.jit.is_scripting():  # type: ignore[attr-defined]
        return False
    else:
        return bool(torch.compiler._truegraph_in_control_flow)  # type: ignore[attr-defined]


# Dynamo knows this function by its identity, so only its code may change.
DYNAMO_FLAG = vars(torch.compiler), "_truegraph_in_control_flow"
DYNAMO_FLAG_READER = torch.compiler.is_dynamo_compiling, "__code__", _is_dynamo_compiling.__code__

# The functions that read COMPILER_FLAGS, each with code that takes any object for its flag.
COMPILER_FLAG_READERS = (
    (torch.compiler.is_compiling, _is_compiling.__code__),
    (torch.compiler.is_exporting, _is_exporting.__code__),
)


def uncompiled(model: Any) -> Any:
    """What `torch.compile` was given; anything else as it is."""
    if "torch._dynamo" not in sys.modules:
        return model
    if isinstance(model, nn.Module):
        return vars(model)[CHILDREN]["_orig_mod"] if is_compiled_module(model) else model
    original = getattr(model, "__dict__", {}).get("_torchdynamo_orig_callable", model)
    return model if hasattr(model, "__self__") else original


def is_compiled_module(module: nn.Module) -> bool:
    frames = sys.modules.get("torch._dynamo.eval_frame")
    return frames is not None and isinstance(module, frames.OptimizedModule)


def has_own_dispatch(tensor: Tensor) -> bool:
    """Whether the tensor's class, such as DTensor, handles operators itself."""
    return type(tensor).__torch_dispatch__ is not _C._disabled_torch_dispatch_impl


_DTENSOR = "torch.distributed.tensor._api"


def may_be_distributed() -> bool:
    """Whether the process can have a DTensor."""
    return _DTENSOR in sys.modules and torch.distributed.is_initialized()


def is_distributed(value: object) -> bool:
    """Whether this is a DTensor."""
    module = sys.modules.get(_DTENSOR)
    return module is not None and isinstance(value, module.DTensor)


def local_part(tensor: Tensor) -> Tensor:
    """What this rank holds of a DTensor; any other tensor itself."""
    return tensor._local_tensor if is_distributed(tensor) else tensor  # type: ignore[attr-defined]


def with_local_part(tensor: Any, local: Tensor) -> Tensor:
    """A DTensor like this one, around another part."""
    return type(tensor)(local, tensor._spec, requires_grad=tensor.requires_grad)


def lazy_waiting() -> tuple[object, str]:
    """The function that has a collective's result waited for when it is first used."""
    return sys.modules["torch.distributed._functional_collectives"], "_maybe_wrap_tensor"


def wait_for_collective(tensor: Tensor) -> Tensor:
    return torch.ops._c10d_functional.wait_tensor(tensor)


def is_faking() -> bool:
    """Whether this thread's tensors are FakeTensors."""
    return _C._get_dispatch_mode(_C._TorchDispatchModeKey.FAKE) is not None


def take_contents(tensor: Tensor, source: Tensor) -> bool:
    """Has the Python object `tensor` stand for `source`, unless C++ holds what it stands for."""
    if TensorBase._use_count(tensor) > 1:
        return False
    _C._swap_tensor_impl(tensor, source)
    return True


def generator_identity(generator: torch.Generator) -> int:
    """Equal for the Python objects that stand for one generator."""
    return generator._cdata  # type: ignore[attr-defined]


def moved(value: Any, device: torch.device) -> Any:
    """The value with its tensors on the device, as DataParallel and DDP pass it on."""
    from torch.distributed.utils import _recursive_to

    return _recursive_to(value, device, False)[0]


def mps_generator() -> torch.Generator:
    return torch.mps._get_default_mps_generator()


def version(tensor: Tensor) -> int:
    """How often autograd has seen the tensor's memory written."""
    return tensor._version


def set_version(tensor: Tensor, count: int) -> None:
    _C._autograd._unsafe_set_version_counter((tensor,), (count,))


def grad_fn_number(node: Any) -> int:
    return node._sequence_nr()


def forward_results(node: Any) -> list[tuple[torch.dtype, Any]]:
    """The element type and shape of each result of the operator that made a `grad_fn`."""
    return [(result.dtype, result.shape) for result in node._input_metadata]


def saved_operands(node: Any) -> Iterator[Tensor]:
    """What a `grad_fn` still holds of its operands. No hook is run to bring one back."""
    for name in dir(node):
        if name.startswith("_raw_saved_") and not name.startswith("_raw_saved_result"):
            try:
                saved = getattr(node, name)
            except RuntimeError:  # `backward()` has freed a list
                continue
            for item in saved if isinstance(saved, tuple) else [saved]:
                if item is not None and item.unpack_hook is None and item.data is not None:
                    yield item.data


def is_sole_owner(tensor: Tensor) -> bool:
    """Whether PyTorch allocated the tensor's memory, and nothing in PyTorch shares either."""
    storage = tensor.untyped_storage()
    others = _C._storage_Use_Count(storage._cdata) - 2  # less `tensor` and `storage`
    holders = tensor._use_count()  # type: ignore[attr-defined]
    return others == 0 and holders == 1 and storage.resizable()


def view_base(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


@functools.cache
def slot_names(kind: type) -> tuple[str, ...]:
    import copyreg

    return tuple(copyreg._slotnames(kind))  # type: ignore[attr-defined]


# Quantization.

# The attributes through which a converted layer holds its packed weights.
PACKED_ATTRIBUTES = ("_packed_params", "_packed_weight", "_all_weight_values", "param")


def is_unpacking(script: Any) -> bool:
    """Whether this is a method of packed weights, which is C++ and has no TorchScript."""
    if not isinstance(script, torch.ScriptMethod):
        return False
    kinds = ("__torch__.torch.classes.quantized.", "__torch__.torch.classes.rnn.")
    return script.owner._type().qualified_name().startswith(kinds)


def quantized_engine() -> str:
    return torch.backends.quantized.engine


def quantized_from(integers: Tensor, scale: Any, zero_point: Any, axis: int | None) -> Tensor:
    if axis is None:
        return torch._make_per_tensor_quantized_tensor(integers, float(scale), int(zero_point))
    return torch._make_per_channel_quantized_tensor(integers, scale, zero_point, axis)


def cell_of(packed: Any) -> list[tuple[Tensor, Tensor | None]]:
    """The weight and the bias of each of the two products of a recurrent layer's cell."""
    (*_, products), _ = packed.__getstate__()
    return [product.unpack() for product in products]


def pack_int4(integers: Tensor) -> Tensor:
    return torch._convert_weight_to_int4pack_for_cpu(integers, 1)


def inner_tensors(tensor: Tensor) -> list[str]:
    """The attributes that hold the elements of a subclass, such as a weight of torchao."""
    flatten = getattr(type(tensor), "__tensor_flatten__", None)
    return (
        flatten(tensor)[0] if flatten and not (is_distributed(tensor) or tensor.is_nested) else []
    )


# What models write for PyTorch's ONNX exporters.


def applied_arguments(function: Any, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """What `apply` was given, from the arguments of `forward`. None if it was called directly."""
    if torch.autograd.function._is_setup_context_defined(function.setup_context):
        return args
    return args[1:] if args and type(args[0]) is function._backward_cls else None


def export_flag() -> tuple[type, str] | None:
    """The property behind `torch.onnx.is_in_onnx_export`, once `torch.onnx` is imported."""
    module = sys.modules.get("torch.onnx._internal.torchscript_exporter._globals")
    settings = getattr(module, "GLOBALS", None)
    return None if settings is None else (type(settings), "in_onnx_export")


class UnregisteredOperator:
    """What the recorder needs of an operator, for one that the dispatcher does not know."""

    tags = ()

    def __init__(self, declaration: str, function: Callable[..., Any]) -> None:
        self._schema, self._op = _C.parse_schema(declaration), function
        self.__name__ = self.name().partition("::")[2]

    def name(self) -> str:
        return self._schema.name


def symbolic_graph(
    build: Callable[[Any, list[Any]], list[Any]],
    types: list[tuple[torch.dtype, list[int | None]]],
    opset: int,
) -> Any:
    """The TorchScript graph that `build(g, inputs)` makes, as in PyTorch's older exporter."""
    from torch.onnx._internal.torchscript_exporter import _globals, jit_utils

    # Its inference keeps values and shapes by name, for the whole process, until this pass runs.
    _C._jit_pass_onnx_graph_shape_type_inference(_C.Graph(), {}, opset)
    graph = _C.Graph()
    inputs = []
    for dtype, sizes in types:
        kind = _C.TensorType.create_from_tensor(torch.empty(0, dtype=dtype, device="cpu"))
        inputs.append(graph.addInput().setType(kind.with_sizes(sizes)))
    context = jit_utils.GraphContext(graph, graph.block(), opset, graph.param_node(), {}, {}, set())
    settings = _globals.GLOBALS
    with _undo.Scope():
        _undo.later(
            setattr, settings, "export_onnx_opset_version", settings.export_onnx_opset_version
        )
        settings.export_onnx_opset_version = opset
        for output in build(context, inputs):
            graph.registerOutput(output)
    _C._jit_pass_onnx_scalar_type_analysis(graph, False, opset)
    _C._jit_pass_dce_allow_deleting_nodes_with_side_effects(graph)
    return graph


# TorchScript.


def is_script_module(value: Any) -> bool:
    """Whether this is the compiled module inside a `torch.jit.ScriptModule`."""
    return isinstance(value, _C.ScriptModule)


def script_method(module: Any, name: str) -> Any:
    return module._get_method(name)


def script_operator(node: Any) -> tuple[Any, Any]:
    """The operator of a TorchScript node and its schema, or two Nones if it has none."""
    if node.schema() == "(no schema)":
        return None, None
    declared = _C.parse_schema(node.schema())
    space, _, name = declared.name.partition("::")
    overloads = getattr(getattr(torch.ops, space), name)
    return getattr(overloads, declared.overload_name or "default"), declared


def inlined_call(node: Any) -> Any:
    """The graph of the function or class method that `node` calls; None if it is not a script.

    Python cannot reach a callee, so this has PyTorch inline a graph that holds only the call.
    """
    graph = _C.Graph()
    operands = []
    for value in node.inputs():
        if value.type().kind() == "FunctionType":
            operands.append(graph.insertNode(graph.createClone(value.node(), None)).output())
        else:
            operands.append(graph.addInput().setType(value.type()))
    kind = node.kind()
    if kind == "prim::Exit":
        operands += [graph.insertConstant(None)] * 3
    call = graph.create(kind if kind == "prim::CallFunction" else "prim::CallMethod", operands)
    if kind != "prim::CallFunction":
        names = {"prim::Enter": "__enter__", "prim::Exit": "__exit__"}
        call.s_("name", names.get(kind) or node.s("name"))
    graph.registerOutput(graph.insertNode(call).output().setType(node.output().type()))
    before = call.output().unique()
    _C._jit_pass_inline(graph)
    return None if next(graph.outputs()).unique() == before else graph


def scripted(module: nn.Module) -> Any:
    """The module that holds a traced one's weights and children; any other module itself."""
    return vars(module).get("_actual_script_module", module)


def compiled_part(module: nn.Module) -> Any:
    """What a TorchScript graph knows as this module; None for a Python module."""
    return vars(scripted(module)).get("_c") if isinstance(module, torch.jit.ScriptModule) else None


def script_attribute_names(module: nn.Module) -> list[str]:
    """The attributes of a scripted module, apart from its parameters and children."""
    inner = scripted(module)
    known = getattr(inner, "_concrete_type", None)  # freezing leaves none
    attributes = (known or _C.ConcreteModuleType.from_jit_type(inner._c._type())).get_attributes()
    return [name for name, (_, is_parameter) in attributes.items() if not is_parameter]


def owner_of(method: Any) -> nn.Module:
    """A Python module around the compiled one that a scripted method belongs to."""
    return torch.jit._recursive.wrap_cpp_module(method.owner)


def class_before_scripting(module: nn.Module) -> str:
    return scripted(module).original_name
