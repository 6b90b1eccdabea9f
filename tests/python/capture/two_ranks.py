"""What test_distributed.py runs on each of two ranks. Its argument is a directory for runs."""

import datetime
import re
import sys

import pytest
import torch
import truegraph
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(4, 8), nn.Linear(8, 4)
        self.recomputes = False

    def inner(self, x):
        return self.down(self.up(x).relu())

    def forward(self, x):
        return x + (
            checkpoint(self.inner, x, use_reentrant=False) if self.recomputes else self.inner(x)
        )


def network():
    torch.manual_seed(0)
    return nn.Sequential(Block(), Block(), nn.Linear(4, 3))  # 3 rows do not divide evenly


def tensor_parallel(model, mesh):
    for block in model[:2]:
        parallelize_module(block, mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})
    return model


def sharded(model, mesh, **options):
    for part in (model[0], model[1], model):
        fully_shard(part, mesh=mesh, **options)
    return model


def collectives(graph):
    return {(n.op.split(".")[1], n.module) for n in graph.nodes if "c10d" in n.op}


def placements(graph):
    return {v.name: v.placement for node in graph.nodes for v in node.inputs + node.outputs}


def check_forward(model, x, logdir):
    graph = truegraph.add_graph(logdir, model, x)
    checked = truegraph.capture(model, x, values=True)
    assert {finding.kind for finding in checked.findings} <= {"dead-code"}, checked.findings
    torch.testing.assert_close(checked.run(x + 1), network()(x + 1))
    assert not re.search(r"frozen|^symbol|^buffer", str(checked), re.MULTILINE)
    checked.save(f"{logdir}.tg")
    assert str(truegraph.load(f"{logdir}.tg")) == str(checked)
    return graph


def check_step(make, x):
    """Training goes on as if there had been no capture."""

    def train(is_captured):
        model = make()
        optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

        def step(x):
            optimizer.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            return loss.item()

        graphs, losses = [], []
        for _ in range(3):
            graphs += [truegraph.capture(step, x)] if is_captured else []
            losses.append(step(x))
            with torch.no_grad():
                model(x)  # FSDP2 leaves the root's parameters gathered
        return graphs, losses

    graphs, losses = train(is_captured=True)
    assert losses == train(is_captured=False)[1]
    for graph in graphs:
        assert {finding.kind for finding in graph.findings} <= {"dead-code"}, graph.findings
        assert "write model.2.weight" in str(graph.functionalize())
    return graphs[-1]


def main(folder):
    rank = distributed.get_rank()
    line = init_device_mesh("cpu", (2,), mesh_dim_names=("tp",))
    ranks = init_device_mesh("cpu", (2,), mesh_dim_names=("dp",))
    same = torch.arange(20.0).view(5, 4).sin()
    own = same + rank

    graph = check_forward(tensor_parallel(network(), line), same, f"{folder}/tp{rank}")
    assert ("all_reduce", "1.down") in collectives(graph)
    assert placements(graph)["0.up.weight"] == "tp: Shard(dim=0)"
    assert any("Partial" in (placed or "") for placed in placements(graph).values())
    check_step(lambda: tensor_parallel(network(), line), same)

    model = tensor_parallel(network(), line)
    with pytest.raises(truegraph.UnsupportedError, match="dynamic size"):
        truegraph.capture(model, same, dynamic={"input": {0: "batch"}})
    rows = distribute_tensor(torch.ones(4, 2), line, [Shard(0)])
    graph = truegraph.capture(lambda x: x[:, :1].sum(), rows)
    assert placements(graph)["x"] == "tp: Shard(dim=0)"
    with pytest.raises(truegraph.UnsupportedError, match="DTensor"):
        graph.run(rows)

    graph = check_forward(sharded(network(), ranks), own, f"{folder}/fsdp{rank}")
    assert ("all_gather_into_tensor", "0") in collectives(graph)
    assert placements(graph)["2.weight"] == "dp: Shard(dim=0)"
    graph = check_step(lambda: sharded(network(), ranks), own)
    assert ("reduce_scatter_tensor", "backward.model.1") in collectives(graph)

    model = sharded(network(), ranks)
    graph = truegraph.capture(model, own, dynamic={"input": {0: "batch"}})
    torch.testing.assert_close(graph.run(own[:2]), network()(own[:2]))
    model[1].recomputes = True
    model[0].set_modules_to_forward_prefetch([model[1]])
    _, gradients = truegraph.capture(model, own, backward=True).run(own)
    model(own).sum().backward()
    wanted = {name: parameter.grad.to_local() for name, parameter in model.named_parameters()}
    torch.testing.assert_close(gradients, wanted)

    half = sharded(network(), ranks, mp_policy=MixedPrecisionPolicy(torch.bfloat16))
    torch.testing.assert_close(truegraph.capture(half, own).run(own), half(own))
    with pytest.raises(RuntimeError, match="shapes"):
        truegraph.capture(model, torch.ones(5, 9))
    torch.testing.assert_close(model(own), network()(own))

    grid = init_device_mesh("cpu", (1, 2), mesh_dim_names=("dp", "tp"))
    both = sharded(tensor_parallel(network(), grid["tp"]), grid["dp"])
    graph = check_forward(both, same, f"{folder}/both{rank}")
    assert placements(graph)["0.down.weight"] == "dp: Shard(dim=0), tp: Shard(dim=1)"


if __name__ == "__main__":
    distributed.init_process_group("gloo", timeout=datetime.timedelta(seconds=60))
    main(sys.argv[1])
    distributed.destroy_process_group()
