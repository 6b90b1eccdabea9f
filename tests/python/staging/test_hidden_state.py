"""What a program can tell about a branch, other than by the values of its variables."""

import array
import contextvars
import io
import operator
import os
import queue
import sys
import threading
import types
import weakref

import numpy as np
import pytest
import torch
from staging_check import check_guarded, check_never_wrong, check_whole, staged
from torch import nn

WEIGHT = nn.Parameter(torch.ones(3))


def has_same_id(a, b):
    return id(a) == id(b)


QUESTIONS = {
    "id": has_same_id,
    "set": lambda a, b: a in {b},
    "is_": operator.is_,
    "requires_grad": lambda a, _: a.requires_grad,
}


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_which_tensor_a_branch_has_given(ask):
    def asks(x):
        weight = WEIGHT.detach() * 2 if x.sum() > 0 else WEIGHT
        return x + weight if ask(weight, WEIGHT) else x - weight

    check_never_wrong(asks)


def asks_for_parameter(x):
    weight = WEIGHT * 2 if x.sum() > 0 else WEIGHT
    return x + weight if isinstance(weight, nn.Parameter) else x - weight


def marks_a_tensor(x):
    y = x * 2
    if x.sum() < 0:
        y = x * 3
        y._is_scaled = True
    return y + 1 if hasattr(y, "_is_scaled") else y


def shares_a_list(x):
    first = [x]
    second = first if x.sum() > 0 else [x]
    second[0] = x * 2
    return first[0]


def picks_a_list(x):
    first, second = {"a": [x]}, [x + 1]
    picked = second
    if x.sum() > 0:
        picked = first["a"]
    first["a"][0] = x * 5
    return picked[0]


def shares_a_tuple(x):
    kept = state = ([x],)
    if x.sum() < 0:
        state = ([x + 1],)
    state[0][0] = x * 5
    return kept[0][0]


def writes_to_an_array(x):
    elements = np.ones(3, dtype="float32")
    tensor = torch.from_numpy(elements)
    if x.sum() < 0:
        tensor.mul_(2)
    return x * float(elements[0])


def reads_a_literal_that_may_be_written(x):
    flag = torch.tensor(0)
    picked = flag if x.sum() < 0 else torch.tensor(5)
    picked += 1
    return x * 2 if flag else x * 3


def matches_a_pair(x):
    match bool(x.sum() < 0), 1:
        case True, _:
            return x + 1
    return x


def matches_a_list(x):
    match [row for row in x]:
        case [only]:
            return only * 2
    return x.sum(0)


@pytest.mark.parametrize(
    "program",
    [
        asks_for_parameter,
        marks_a_tensor,
        shares_a_list,
        picks_a_list,
        shares_a_tuple,
        reads_a_literal_that_may_be_written,
        matches_a_pair,
        matches_a_list,
    ],
)
def test_it_is_right_or_guarded(program):
    check_never_wrong(program)


def test_a_write_that_an_array_sees():
    check_never_wrong(writes_to_an_array, [(torch.ones(4, 3),)])


def test_a_list_with_one_name_is_merged():
    def replaces(x):
        state = [x]
        if x.sum() < 0:
            state = [x + 1]
        state[0] = state[0] * 2
        return state[0]

    check_whole(replaces)


def with_variable():
    made = contextvars.ContextVar("made")
    made.set(0)
    return made


def with_target():
    target = nn.Identity()
    return weakref.ref(target), lambda: target


def assign(holder):
    holder.mark = 1


def is_assigned(holder):
    return hasattr(holder, "mark")


# How to make it, how to change it, and how to tell.
HOLDERS = {
    "local": (threading.local, assign, is_assigned),
    "module": (lambda: types.ModuleType("settings"), assign, is_assigned),
    "context": (with_variable, lambda one: one.set(1), lambda one: one.get()),
    "seed": (torch.Generator, lambda one: one.manual_seed(1), lambda one: one.initial_seed() == 1),
    "event": (threading.Event, lambda one: one.set(), lambda one: one.is_set()),
    "queue": (queue.Queue, lambda one: one.put(1), lambda one: one.qsize()),
    "text": (io.StringIO, lambda one: one.write("a"), lambda one: one.getvalue()),
    "array": (lambda: array.array("i"), lambda one: one.append(1), len),
    "shape": (lambda: np.ones(4), lambda one: one.resize(2, 2), lambda one: one.ndim - 1),
    "weak keys": (weakref.WeakKeyDictionary, lambda one: one.setdefault(assign, 1), len),
    "weak": (with_target, lambda one: assign(one[0]()), lambda one: is_assigned(one[0]())),
}


@pytest.mark.parametrize(("make", "change", "is_changed"), HOLDERS.values(), ids=HOLDERS)
def test_a_change_to_an_object_of_pythons(make, change, is_changed):
    def changes(x):
        holder = make()
        if x.sum() > 0:
            change(holder)
        return x * 2 if is_changed(holder) else x

    check_never_wrong(changes)


def test_a_module_that_the_function_imports(monkeypatch):
    monkeypatch.setitem(sys.modules, "users_settings", types.ModuleType("users_settings"))

    def set_scale(scale):
        import users_settings

        users_settings.scale = scale

    def changes(x):
        set_scale(1)
        if x.sum() > 0:
            set_scale(2)
        return x * sys.modules["users_settings"].scale

    check_never_wrong(changes)


LOG = types.SimpleNamespace(rows=[])


def test_a_list_outside_the_model_stays_a_list():
    def notes(x):
        log, total = LOG, x * 0
        for row in x:
            log.rows.append(row)
            total = total + row
        return total

    staged(notes)
    assert type(LOG.rows) is list


class Freezes(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(3))

    def forward(self, x):
        if x.sum() < 0:
            self.weight.requires_grad_(False)
        return x * self.weight if self.weight.requires_grad else x - 1


def test_a_side_that_freezes_a_parameter_keeps_its_guard():
    model = Freezes()
    check_guarded(model, "`requires_grad`")
    assert model.weight.requires_grad


def test_the_address_of_a_merged_tensor_is_guarded():
    def compares_addresses(x):
        y = x if x.sum() > 0 else x + 1
        return y * 2 if y.data_ptr() == x.data_ptr() else y

    check_guarded(compares_addresses, "This branch keeps its guard")


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.factors = [2.0]

    def forward(self, x):
        return x * self.factors[0] + float(self.training)


SCRIPT_CHANGES = {
    "attribute": lambda module, is_on: setattr(module, "factors", [5.0 if is_on else 2.0]),
    "mode": lambda module, is_on: module.train(is_on),
}


@pytest.mark.parametrize("change", SCRIPT_CHANGES.values(), ids=SCRIPT_CHANGES)
def test_a_change_to_a_scripted_module(change):
    scale = torch.jit.script(Scale()).eval()

    def changes(x):
        if x.sum() < 0:
            change(scale, True)
        y = scale(x)
        change(scale, False)
        return y

    check_never_wrong(changes)


def patches_a_library(x):
    plain = torch.nn.functional.relu
    if x.sum() < 0:
        torch.nn.functional.relu = torch.tanh
    y = torch.nn.functional.relu(x)
    torch.nn.functional.relu = plain
    return y


def sets_the_type_of_autocast(x):
    if x.sum() < 0:
        torch.set_autocast_dtype("cpu", torch.float16)
    dtype = torch.get_autocast_dtype("cpu")
    torch.set_autocast_dtype("cpu", torch.bfloat16)
    return (x * 100.3).to(dtype).float()


def sets_the_environment(x):
    if x.sum() < 0:
        os.environ["MODEL_SCALE"] = "2"
    return x * int(os.environ.pop("MODEL_SCALE", "1"))


@pytest.mark.parametrize(
    "program", [patches_a_library, sets_the_type_of_autocast, sets_the_environment]
)
def test_a_change_to_the_process(program):
    check_never_wrong(program)
