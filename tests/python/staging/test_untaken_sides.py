"""Code that the example does not run has no effect."""

import logging
import os
import subprocess
import sys
import threading
import types
import warnings

import pytest
import torch
from staging_check import check_guarded, check_whole, rows, staged
from truegraph._staging import stager

ACTIONS = {
    "open": lambda path: open(path, "w").close(),
    "write_text": lambda path: path.write_text("x"),
    "torch.save": lambda path: torch.save(torch.ones(1), path),
    "mkdir": os.mkdir,
    "subprocess": lambda path: subprocess.run([sys.executable, "-c", f"open({str(path)!r}, 'w')"]),
    "thread": lambda path: threading.Thread(target=path.touch).start(),
}


@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_it_makes_no_file(action, tmp_path):
    def dumps(x):
        if x.sum() < 0:
            try:  # noqa: SIM105
                action(tmp_path / "dump")
            except BaseException:
                pass
        return x + 1

    check_guarded(dumps, "would act outside the model")
    assert not list(tmp_path.iterdir())


def say(*words, **options):
    print(*words, **options)


def test_it_does_not_write_to_an_open_file(tmp_path):
    with open(tmp_path / "log", "w") as log:

        def notes(x):
            if x.sum() < 0:
                log.write("negative")
            if x.sum() < -1:
                print("very negative", file=sys.stderr)
                print("very negative", file=log)
            if x.sum() < -2:
                say("lowest", file=log)
            return x + 1

        staged(notes)
    assert (tmp_path / "log").read_text() == ""


@pytest.mark.parametrize("leave", [sys.exit, os._exit])
def test_it_does_not_exit(leave):
    def gives_up(x):
        if x.sum() < 0:
            leave(1)
        return x + 1

    check_guarded(gives_up, "a path that the example does not take")


def test_it_shows_nothing(capfd, caplog):
    def complains(x):
        if x.sum() < 0:
            print("negative")
            print("negative", file=sys.stderr)
            say("negative", flush=True)
            sys.stderr.write("negative")
            logging.getLogger("model").error("negative")
            warnings.warn("negative", stacklevel=1)
            x = -x
        return x + 1

    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        assert not staged(complains).guards
    assert (*capfd.readouterr(), caplog.records, shown) == ("", "", [], [])


def test_it_is_stopped_if_it_never_ends(monkeypatch):
    def hangs(x):
        if x.sum() < 0:
            while True:
                pass
        return x + 1

    monkeypatch.setattr(stager, "SECONDS_FOR_A_SIDE", 0.05)
    check_guarded(hangs, "does not end")


def test_it_runs_on_sizes_that_suit_it():
    def unfolds(x):
        return x.unfold(0, 6, 1).sum(-1) if len(x) > 5 else x

    check_whole(unfolds)


def picks_an_axis_by_a_size_and_writes(x):
    square = x.T @ (x + torch.arange(3))
    if len(x) == 1:
        square.select(len(x) % 2, 0).zero_()
    return square


@pytest.mark.parametrize(
    "model",
    [
        lambda x: x.squeeze(0) if len(x) == 1 else x.mean(0),
        lambda x: x.chunk(3)[2].sum(0) if len(x) == 7 else x[0],
        lambda x: x.unbind()[1] if len(x) == 2 else x[0],
        lambda x: x.tensor_split(len(x))[1][0] if len(x) == 2 else x[0],
        lambda x: torch.conv1d(x[:1], x[:1, None, :1], stride=len(x)) if len(x) == 2 else x,
        picks_an_axis_by_a_size_and_writes,
    ],
)
def test_what_those_sizes_decided_holds_in_the_file(model):
    check_whole(model)


def test_it_leaves_no_lock_held():
    lock = threading.Lock()

    def locks(x):
        if x.sum() < 0 and lock.acquire(timeout=1):
            x = x[x < 0].max()
            lock.release()
        return x

    check_guarded(locks, "`acquire`")
    assert not lock.locked()


def test_its_writes_to_tensors_and_generators_are_undone():
    table = torch.zeros(3)

    def writes(x):
        if x.sum() < 0:
            table.add_(torch.rand(3))
        return x + table

    state = torch.get_rng_state()
    staged(writes, rows(4))
    assert not table.any()
    assert torch.equal(torch.get_rng_state(), state)


SETTINGS = {
    "threads": (lambda: torch.set_num_threads(torch.get_num_threads() + 1), torch.get_num_threads),
    "anomalies": (lambda: torch.autograd.set_detect_anomaly(True), torch.is_anomaly_enabled),
    "printing": (lambda: torch.set_printoptions(precision=1), lambda: repr(torch.tensor(0.123))),
    "precision": (
        lambda: torch.set_float32_matmul_precision("medium"),
        torch.get_float32_matmul_precision,
    ),
    "tf32": (
        lambda: setattr(torch.backends.cudnn, "allow_tf32", False),
        lambda: torch.backends.cudnn.allow_tf32,
    ),
    "attention": (
        lambda: torch.backends.cuda.enable_flash_sdp(False),
        torch.backends.cuda.flash_sdp_enabled,
    ),
    "silence": (logging.disable, lambda: logging.root.manager.disable),
    "logging": (lambda: logging.getLogger("model").setLevel(1), lambda: LOGGER.level),
}
LOGGER = logging.getLogger("model")


@pytest.mark.parametrize(("change", "read"), SETTINGS.values(), ids=SETTINGS)
def test_it_changes_no_setting(change, read):
    def debugs(x):
        if x.sum() < 0:
            change()
        return x + 1

    before = read()
    check_guarded(debugs, "keeps its guard")
    assert read() == before


@pytest.mark.parametrize("make", [iter, lambda items: (item for item in items)])
def test_it_takes_nothing_from_an_iterator(make):
    items = make([1, 2])

    def takes(x):
        return x * next(items) if x.sum() < 0 else x

    check_guarded(takes, "advances an iterator")
    assert list(items) == [1, 2]


def test_all_that_it_changed_is_undone_when_it_is_given_up():
    holder = types.SimpleNamespace()
    holder.notes = lambda seen=set(), again=set(), order=[]: (seen, again, order)

    def notes(x):
        if x.sum() < 0:
            seen, again, order = holder.notes()
            seen.add(1)
            again.add(1)
            order.append(1)
        return x + 1

    check_guarded(notes, "a set")
    assert holder.notes() == (set(), set(), [])
