"""The operator table as a whole: what it covers, and the page that lists it."""

import runpy
from pathlib import Path

import torch
from operator_check import Case, each, tensor
from truegraph import _core

SCRIPT = Path(__file__).resolve().parents[3] / "scripts" / "operators_doc.py"
aten = torch.ops.aten
X = tensor("a", 4)

# The capture turns these into sizes or other operators, so they need no row.
REWRITTEN = {
    "atan2.out": Case(lambda x: aten.atan2.out(x, x + 1, out=torch.empty_like(x)), X),
    "resize_": Case(lambda x: aten.resize_(x + 1, [x.size(0), 2]), X, guards=True),
    "sym_stride.int": Case(lambda x: x * aten.sym_stride(x + 1, 0), tensor(4, "a"), guards=True),
    "sym_storage_offset": Case(
        lambda x: x * aten.sym_storage_offset((x + 1)[x.size(0) - 1]), X, guards=True
    ),
    "sym_is_contiguous": Case(lambda x: x * aten.sym_is_contiguous(x + 1), X),
}


def core_aten():
    names = torch._C._dispatch_get_all_op_names()
    for name in sorted(name.removeprefix("aten::") for name in names if name.startswith("aten::")):
        base, _, overload = name.partition(".")
        operator = getattr(getattr(aten, base), overload or "default")
        if torch.Tag.core in operator.tags:
            yield f"aten::{name}"


def test_all_of_core_aten_has_a_lowering():
    lowered = {schema.partition("(")[0] for _, schema, _, has in _core.operator_table() if has}
    core = {name for name in core_aten() if "backward" not in name}
    assert len(core) > 150
    assert core - lowered <= {f"aten::{name}" for name in REWRITTEN}


@each(**REWRITTEN)
def test_the_rest_of_core_aten_is_rewritten(case):
    case.check()


def test_the_page_lists_the_table():
    script = runpy.run_path(str(SCRIPT))
    is_current = script["PAGE"].read_text(encoding="utf-8") == script["render"]()
    assert is_current, "docs/operators.md is stale; run `.venv/bin/python scripts/operators_doc.py`"
