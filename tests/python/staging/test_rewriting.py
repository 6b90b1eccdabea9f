"""Finding a function's source, swapping its code, and putting all back."""

import importlib.util
import io
import itertools
import queue
import sys
import threading
import traceback

import pytest
import torch
import truegraph
from replay_check import line_of
from staging_check import ROWS, check_guarded, check_whole, count, rows, staged

SOURCE = "def model(x):\n    return x + 1 if x.sum() > 0 else x - 1\n"


def branching(x):
    if x.sum() > 0:  # noqa: SIM108
        x = x.sin()
    else:
        x = x.cos()
    for row in x:
        x = x + row
    return x


def test_nodes_keep_their_lines():
    lines = {node.op.split(".")[1]: node.location.line for node in staged(branching).nodes}
    for op, text in (("if", "if x"), ("cos", "cos"), ("loop", "for row"), ("add", "+ row")):
        assert lines[op] == line_of(branching, text)


def test_code_with_no_source_keeps_its_guard():
    scope = {}
    exec(SOURCE, scope)
    check_guarded(scope["model"], "source cannot be found")


def test_a_file_that_was_edited_since_its_import_is_not_used(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("edited", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    path.write_text(SOURCE.replace("x - 1", "x - 2"))
    check_guarded(module.model, "has changed")


def test_a_notebooks_cell_is_staged():
    shell = pytest.importorskip("IPython").core.interactiveshell.InteractiveShell.instance()
    try:
        shell.run_cell(SOURCE, store_history=True)
        assert count(check_whole(shell.user_ns["model"]), "if") == 1
    finally:
        shell.clear_instance()


def test_the_models_error_passes_through_with_its_line():
    def fails(x):
        for row in x:
            x = x + row
        return x @ x

    with pytest.raises(RuntimeError, match="cannot be multiplied") as caught:
        staged(fails)
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert ("fails", line_of(fails, "x @ x")) in [(one.name, one.lineno) for one in frames]


def test_another_thread_sees_the_original_behaviour():
    found = queue.SimpleQueue()

    def elsewhere():
        found.put((branching.__code__, branching(*inputs)))

    def model(x):
        with torch._C._DisableTorchDispatch():
            thread = threading.Thread(target=elsewhere)
            thread.start()
            thread.join()
        return branching(x)

    inputs, code = rows(3, -1), branching.__code__
    staged(model)
    results = [found.get() for _ in range(found.qsize())]
    assert any(seen is not code for seen, _ in results)
    for _, result in results:
        torch.testing.assert_close(result, branching(*inputs))


@pytest.mark.parametrize("turn", range(1, 7))
def test_an_interrupt_leaves_the_code_and_the_process_as_they_were(turn):
    class Countdown:
        __slots__ = ()
        calls = iter(range(turn, -99, -1)).__next__

    def model(x):
        if x.sum() < 0:
            x = x * 2 if Countdown.calls() else signal_handler()
        for row in x:
            x = x + row if Countdown.calls() else signal_handler()
        return x

    def signal_handler():
        raise KeyboardInterrupt

    before = model.__code__, sys.stdout, sys.getprofile(), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        staged(model)
    assert (model.__code__, sys.stdout, sys.getprofile()) == before[:3]
    check_whole(branching)


def test_a_model_with_no_guard_runs_once_and_gets_the_same_file():
    calls, files = itertools.count(), [io.BytesIO(), io.BytesIO()]

    def straight(x):
        next(calls)
        if x.shape[0] > 100:
            raise ValueError
        return x.relu() + len(x.shape)

    for file, control_flow in zip(files, (True, False), strict=True):
        options = {"dynamic": ROWS, "check": False, "control_flow": control_flow}
        truegraph.export_onnx(straight, rows(4), file, **options)
    assert (next(calls), files[0].getvalue()) == (2, files[1].getvalue())
