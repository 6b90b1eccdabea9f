"""Sparse products are exact. Other sparse and nested tensors, and subclasses, can be drawn."""

import io

import pytest
import torch
import truegraph
from exported import BATCH, Exported
from replay_check import check_replay
from torch import nn
from torch.nested import nested_tensor, nested_tensor_from_jagged
from torch.utils._pytree import tree_map_only

pytestmark = pytest.mark.filterwarnings("ignore")

PLACES = torch.tensor([[0, 0, 2, 0], [1, 2, 0, 1]])  # one comes twice
COO = torch.sparse_coo_tensor(PLACES, torch.randn(4), (4, 3), check_invariants=True)
CSR = COO.to_sparse_csr()
LAYER, OFFSETS = nn.Linear(3, 3), torch.tensor([0, 2, 6])


def built(x):
    return torch.sparse_coo_tensor(PLACES, x[0].repeat(2)[:4], (3, 3))


def values_change_later(x):
    weights = x[0].repeat(2)[:4]
    shared = torch.sparse_coo_tensor(PLACES, weights, (3, 3))
    copied = shared.coalesce()
    weights.mul_(2)
    return shared @ x.T, copied @ x.T


PRODUCTS = {
    "sparse.mm": lambda x: torch.sparse.mm(COO, x.T),
    "spmm": lambda x: torch.spmm(COO, x.T),
    "compressed": lambda x: CSR @ x.T,
    "on_the_right": lambda x: x @ COO.t(),
    "vector": lambda x: torch.mv(COO, x[0]),
    "addmm": lambda x: torch.sparse.addmm(x.T, built(x), x.T, alpha=2),
    "derived": lambda x: x @ (COO * 2).to_dense().T,
    "built": lambda x: torch.mm(built(x).coalesce().t(), x.T),
    "built_to_dense": lambda x: built(x).to_dense(),
    "converted": lambda x: (x.T @ x).relu().to_sparse() @ x.T,
    "values_change_later": values_change_later,
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_sparse_product_runs_and_exports(name):
    program, example, other = PRODUCTS[name], torch.randn(2, 3), torch.randn(5, 3)
    check_replay(program, (example,), (other,), dynamic=BATCH)
    Exported(program, example, dynamic=BATCH).assert_computes(program, other)


def test_the_edges_of_a_graph_network_are_dynamic():
    def spread(edges, weights, x):
        return torch.sparse_coo_tensor(edges, weights, (3, 3)) @ x

    dynamic = {"edges": {1: "count"}, "weights": {0: "count"}}
    file = Exported(spread, (PLACES, torch.randn(4), torch.randn(3, 2)), dynamic=dynamic)
    file.assert_computes(spread, torch.randint(3, (2, 9)), torch.randn(9), torch.randn(3, 2))


class Boxed(torch.Tensor):
    def __new__(cls, inner):
        self = torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)
        self.inner = inner
        return self

    @classmethod
    def __torch_dispatch__(cls, operator, types, args, kwargs=None):
        args, kwargs = tree_map_only(cls, lambda one: one.inner, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, cls, operator(*args, **kwargs))


def jagged(x):
    return nested_tensor_from_jagged(x, OFFSETS)


DRAWN = {
    "jagged": lambda x: LAYER(jagged(x)).relu().to_padded_tensor(0.0, (2, 4, 3)),
    "jagged_result": lambda x: jagged(x) + jagged(x.sin()),
    "jagged_in_place": lambda x: jagged(x).relu_().values(),
    "strided": lambda x: LAYER(nested_tensor([x[:2], x[2:]])).to_padded_tensor(0.0),
    "sparse_softmax": lambda x: torch.sparse.softmax(x.to_sparse(), 1).to_dense(),
    "sparse_in_place": lambda x: x.to_sparse().mul_(2).to_dense(),
    "into_a_dense_one": lambda x: x.add_(x.relu().to_sparse()),
    "inferred_size": lambda x: torch.sparse_coo_tensor(PLACES, x[:4, 0]).to_dense(),
}


def assert_drawn_only(folder, program, x):
    graph = truegraph.add_graph(folder, program, (x,))
    kinds = {one.kind for one in graph.findings}
    assert kinds - {"mutated-input", "dead-code"} == {"opaque-tensor"}  # so no input is unused
    assert any(node.op.startswith("truegraph_opaque.") for node in graph.nodes)
    with pytest.raises(truegraph.UnsupportedError, match="dense stand-in"):
        graph.run(x)
    with pytest.raises(truegraph.UnsupportedError, match="dense stand-in"):
        truegraph.export_onnx(program, (x,), io.BytesIO())


@pytest.mark.parametrize("name", DRAWN)
def test_other_uses_are_drawn_with_their_edges(name, tmp_path):
    x = torch.randn(6, 3)
    before = x.clone()
    assert_drawn_only(tmp_path, DRAWN[name], x)
    assert torch.equal(x, before)


@pytest.mark.parametrize("make", [jagged, torch.Tensor.to_sparse, Boxed])
def test_an_input_may_be_one(make, tmp_path):
    assert_drawn_only(tmp_path, lambda x: x.relu() * 2, make(torch.randn(6, 3)))


def test_a_sparse_gradient_is_drawn():
    graph = truegraph.capture(nn.Embedding(5, 3, sparse=True), torch.tensor([1, 2]), backward=True)
    assert "gradient weight.grad" in str(graph)
    assert [one.kind for one in graph.findings] == ["opaque-tensor"]


def test_a_weight_of_a_subclass_keeps_its_name():
    model = nn.Module()
    model.register_buffer("table", Boxed(torch.ones(3)))
    model.forward = lambda x: x * model.table
    assert "buffer %table: f32[3]" in str(truegraph.capture(model, torch.ones(3)))


def test_a_sparse_tensor_from_outside_is_not_written():
    matrix = torch.eye(3).to_sparse()
    with pytest.raises(truegraph.UnsupportedError, match="cannot be undone"):
        truegraph.capture(lambda x: matrix.mul_(2) @ x, torch.ones(3, 3))
    assert torch.equal(matrix.to_dense(), torch.eye(3))


def test_a_write_to_its_values_blocks_the_graph():
    matrix = torch.eye(3).to_sparse()

    def program(x):
        matrix.values().mul_(2)
        return matrix @ x

    graph = truegraph.capture(program, torch.ones(3, 3), check=False)
    with pytest.raises(truegraph.UnsupportedError, match="part of a sparse tensor"):
        graph.run(torch.ones(3, 3))
