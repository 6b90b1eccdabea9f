"""What differs between opsets. The operators' own tests run at both ends of the range too."""

import pytest
import torch
import truegraph
from exported import BATCH, Exported, line_here, metadata
from operator_check import EVERY_OPSET
from torch import nn

import onnx


@pytest.mark.parametrize("opset", EVERY_OPSET)
def test_the_ir_version_has_all_that_the_file_uses(opset):
    model = Exported(nn.Linear(2, 3), torch.ones(1, 4, 2), opset_version=opset).model
    parts = [*model.graph.node, *model.graph.initializer]
    assert any(map(metadata, parts)) == (opset >= 18) == (model.ir_version >= 10)
    oldest = onnx.helper.find_min_ir_version_for(model.opset_import)
    assert model.ir_version == (max(oldest, 10) if opset >= 18 else oldest)


@pytest.mark.parametrize(
    ("model", "needed"),
    [
        (lambda x: x.index_add(0, x.long(), x), 16),
        (lambda x: x.scatter_reduce(0, x.long(), x, "amax"), 18),
        (lambda x: x.long() & 1, 18),
    ],
)
def test_a_refusal_names_the_opset_that_can(model, needed):
    x = torch.tensor([1.0, 1.0])
    with pytest.raises(truegraph.UnsupportedError, match=f"needs opset {needed} or later"):
        Exported(model, x, opset_version=needed - 1)
    Exported(model, x, opset_version=needed).assert_computes(model, x)


def test_reshaping_what_may_be_empty_keeps_its_zeros():
    def regrouped(x):
        rows, columns = x[x > 0], x[x > 1]
        table = (rows[:, None, None] * columns).expand(-1, 2, -1)
        return table.reshape(2, rows.size(0), columns.size(0))

    file = Exported(regrouped, torch.arange(4.0), opset_version=13)
    for x in (torch.arange(4.0), torch.ones(4), torch.zeros(4)):
        file.assert_computes(regrouped, x)


def test_guards_fire_in_older_forms():
    def model(x):
        return x.mean(1) if len(x) > 2 else x

    file = Exported(model, torch.ones(3, 2), dynamic=BATCH, opset_version=13)
    file.assert_computes(model, torch.randn(5, 2))
    with pytest.raises(Exception, match=rf"truegraph_guard: batch > 2 \({line_here(-4)}"):
        file(torch.ones(1, 2))


def test_older_forms_reach_into_bodies():
    def model(x):
        return torch.linalg.inv(x + 4 * torch.eye(3))

    file = Exported(model, torch.rand(2, 3, 3), dynamic=BATCH, opset_version=13)
    assert {"Loop", "Scan"} & set(file.ops)
    file.assert_computes(model, torch.rand(4, 3, 3))
