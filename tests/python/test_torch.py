"""What truegraph assumes of PyTorch's private names. A failure here explains many others."""

import pytest
import torch
from torch import nn
from truegraph import _torch

aten = torch.ops.aten


class Log:
    def __init__(self, inside=lambda: None):
        self.seen, self.inside = [], inside

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.seen.append(operator)
        self.found = self.inside()
        return _torch.kernel(operator)(*args, **(kwargs or {}))

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.seen.append(function)
        return function(*args, **(kwargs or {}))


def test_any_object_is_a_mode_and_composites_arrive_whole():
    x, log = torch.ones(2, 2), Log()
    with _torch.below_autograd(), _torch.dispatch_mode(log), _torch.function_mode(log):
        nn.functional.linear(x, x)
        with _torch.Aside():
            x.sum()
    assert log.seen == [nn.functional.linear, aten.linear.default]


def test_below_autograd_counts_no_versions():
    x = torch.ones(2)
    with _torch.below_autograd():
        x.add_(1)
    assert x._version == 0


def test_kernels_in_a_mode_can_see_the_conjugate_bit():
    z = torch.tensor([1j]).conj()
    with _torch.below_autograd(), _torch.dispatch_mode(Log(_torch.allow_lazy_negation)):
        result = aten.resolve_conj.default(z)
    assert result.tolist() == [-1j]


def test_autocast_can_be_restored_inside_a_mode():
    def look():
        hidden = _torch.is_autocast_on()
        with _torch.as_when_dispatched():
            return hidden, _torch.is_autocast_on()

    x, log = torch.ones(1), Log(look)
    with torch.autocast("cpu"), _torch.dispatch_mode(log):
        x.neg()
        with _torch.without_autocast():
            assert not _torch.is_autocast_on()
    assert log.found == (False, True)


def test_questions_about_operators():
    cpu = torch.device("cpu")
    assert _torch.schema(aten.add_.Tensor).is_mutable
    assert [_torch.is_composite(o) for o in (aten.einsum.default, aten.mm.default)] == [True, False]
    assert _torch.has_autocast_rule(aten.mm.default, cpu)
    assert not _torch.has_autocast_rule(aten.neg.default, cpu)
    assert _torch.takes_numbers_as_tensors(aten.add.Tensor)
    assert not _torch.takes_numbers_as_tensors(aten.mm.default)
    assert _torch.run_composite(aten.square.default, torch.tensor(3.0)) == 9


def test_storage_address_is_shared_by_views_alone():
    x = torch.ones(2)
    assert _torch.storage_address(x[1:]) == _torch.storage_address(x)
    assert _torch.storage_address(x.clone()) != _torch.storage_address(x)
    with pytest.raises(NotImplementedError):
        _torch.storage_address(x.to_sparse())


def test_wrapper_subclass_is_asked_for_its_strides():
    class Asked(torch.Tensor):
        __torch_function__ = _torch.no_torch_function

        @classmethod
        def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
            return [7]

    wrapper = _torch.make_wrapper(Asked, (2,), dispatch_sizes_strides_policy="strides")
    assert wrapper.stride() == (7,)
    assert _torch.has_own_dispatch(wrapper)
    assert not _torch.has_own_dispatch(nn.Parameter(torch.ones(1)))


def test_exporting_flags(monkeypatch):
    assert not torch.compiler.is_compiling()
    for flag in _torch.COMPILER_FLAGS:
        monkeypatch.setattr(*flag, True)
    assert torch.compiler.is_compiling()
    assert torch.compiler.is_exporting()


def test_module_tables():
    module = nn.Sequential(nn.BatchNorm1d(1))
    module.register_forward_hook(lambda *_: "hooked")
    assert list(vars(module)[_torch.CHILDREN]) == ["0"]
    assert "weight" in vars(module[0])[_torch.PARAMETERS]
    assert "running_mean" in vars(module[0])[_torch.BUFFERS]
    assert [table for table in _torch.HOOKS if vars(module)[table]] == ["_forward_hooks"]
    assert {"_backward_hooks", "_forward_pre_hooks"} < set(_torch.HOOKS)
    with nn.modules.module.register_module_forward_hook(print):
        assert any(_torch.GLOBAL_HOOKS)
    assert _torch.call_module(module)(torch.ones(2, 1)) == "hooked"


def test_compiled_models_give_up_their_originals():
    module = nn.ReLU()
    assert _torch.uncompiled(torch.compile(module)) is module
    assert _torch.uncompiled(torch.compile(test_module_tables)) is test_module_tables


def test_autograd_numbers_its_nodes_in_order():
    start = _torch.sequence_number()
    assert _torch.grad_fn_number(torch.ones(1, requires_grad=True).neg().grad_fn) == start


def test_generators_have_an_identity():
    first, second = torch.Generator(), torch.Generator()
    assert _torch.generator_identity(first) != _torch.generator_identity(second)


def test_a_mode_can_step_aside_and_come_back():
    x, log = torch.ones(2), Log()
    assert not _torch.is_function_mode_on()
    with _torch.dispatch_mode(log), _torch.function_mode(log):
        assert _torch.is_function_mode_on()
        with _torch.Aside():
            assert not _torch.is_function_mode_on()
        assert _torch.pop_function_mode() is _torch.pop_dispatch_mode(None) is log
        x.sin()
        _torch.push_function_mode(log)
        _torch.push_dispatch_mode(log)
        x * x
    assert log.seen == [torch.Tensor.mul, aten.mul.Tensor]


def test_an_apply_that_was_bound_earlier_looks_up_forward_anew():
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)

    bound = Double.apply
    Double.forward = staticmethod(lambda *args: _torch.applied_arguments(Double, args)[0] * 3)
    assert bound(torch.ones(())) == 3
    assert _torch.applied_arguments(Double, (None, 1)) is None


def test_the_export_flag_is_one_property(monkeypatch):
    assert not torch.onnx.is_in_onnx_export()
    monkeypatch.setattr(*_torch.export_flag(), property(lambda _: True))
    assert torch.onnx.is_in_onnx_export()
