"""Guards are put in the user's terms."""

import pytest
import torch
import truegraph


def first_positive(x):
    (places,) = torch.where(x > 0)
    return x[places[0]] if len(places) else x.sum()


def test_a_size_from_data_names_its_operator():
    graph = truegraph.capture(first_positive, torch.ones(3))
    assert all("where(...).shape[0]" in guard.condition for guard in graph.guards)
    with pytest.raises(truegraph.GuardError, match=r"but here where\(...\).shape\[0\] = 0"):
        graph.run(-torch.ones(3))


def test_a_librarys_line_gets_advice_for_its_user():
    space = {}
    source = "def pick(x): return x if x.any() else -x"
    exec(compile(source, "/env/site-packages/library.py", "exec"), space)
    (finding,) = truegraph.capture(space["pick"], torch.ones(3)).findings
    assert finding.subject == "bool(any(...))"
    assert "a library's" in finding.message
    assert "torch.where" not in finding.message
