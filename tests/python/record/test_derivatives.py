"""A model that differentiates is captured with autograd, also where its example gives zeros."""

import pytest
import torch
from replay_check import check_replay
from torch.autograd import forward_ad, functional


def cube(x):
    return x**3


def if_it_can(x):
    with torch.enable_grad():
        leaf = x.detach().requires_grad_()
        energy = cube(leaf).sum()
    return torch.autograd.grad(energy, leaf)[0] if energy.grad_fn else torch.zeros_like(x)


def with_duals(x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(cube(forward_ad.make_dual(x, torch.ones_like(x)))).tangent


PROGRAMS = {
    "jacobian": lambda x: functional.jacobian(cube, x),
    "vjp": lambda x: functional.vjp(cube, x, torch.ones_like(x))[1],
    "jvp": lambda x: functional.jvp(cube, x, torch.ones_like(x))[1],
    "hessian": lambda x: functional.hessian(lambda y: cube(y).sum(), x),
    "hvp": lambda x: functional.hvp(lambda y: cube(y).sum(), x, torch.ones_like(x))[1],
    "vectorized": lambda x: functional.jacobian(cube, x, vectorize=True),
    "if_it_can": if_it_can,
    "duals": with_duals,
    "func.grad": lambda x: torch.func.grad(lambda y: cube(y).sum())(x),
    "func.vjp": lambda x: torch.func.vjp(cube, x)[1](torch.ones_like(x))[0],
    "func.jvp": lambda x: torch.func.jvp(cube, (x,), (torch.ones_like(x),))[1],
    "func.jacrev": lambda x: torch.func.jacrev(cube)(x),
    "func.jacfwd": lambda x: torch.func.jacfwd(cube)(x),
    "func.hessian": lambda x: torch.func.hessian(lambda y: cube(y).sum())(x),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_derivative_is_right_for_other_inputs(name):
    check_replay(PROGRAMS[name], (torch.zeros(3),), (torch.randn(3),))
