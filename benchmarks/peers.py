"""truegraph beside a forward pass and beside PyTorch's own tools, on one model."""

from __future__ import annotations

import logging
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import torch
import truegraph
from measuring import Job, in_new_process, medians, report, seconds, time_and_peak
from subjects import SUBJECTS, Subject

ROUNDS = 7
EXPORTERS = {"dynamo": "torch.onnx.export", "legacy": "torch.onnx.export(dynamo=False)"}


def _write_weights(subject: Subject, path: Path, *, to_disk: bool) -> None:
    with path.open("wb") as file:
        for weight in subject.model.parameters():
            file.write(weight.detach().numpy().data)
        if to_disk:
            file.flush()
            os.fsync(file.fileno())


def _own_jobs(subject: Subject, folder: Path) -> dict[str, Job]:
    model, x, dynamic = subject.model, subject.example, {"x": subject.axes}
    return {
        "forward": subject.forward,
        "add_graph": partial(truegraph.add_graph, folder / "logs", model, x),
        "export_onnx": partial(
            truegraph.export_onnx, model, x, folder / "truegraph.onnx", dynamic=dynamic
        ),
    }


def _first_call(name: str, tool: str, folder: Path) -> tuple[float, float]:
    """Its seconds, and its peak memory over that of a forward pass."""
    warnings.simplefilter("ignore")
    subject = SUBJECTS[name]()
    subject.forward()
    _, of_forward = time_and_peak(subject.forward)
    taken, peak = time_and_peak(_own_jobs(subject, folder)[tool])
    return taken, peak - of_forward


def _later_calls(name: str, folder: Path) -> dict[str, float]:
    warnings.simplefilter("ignore")
    subject = SUBJECTS[name]()
    jobs = _own_jobs(subject, folder)
    writing = {
        "export_onnx": jobs.pop("export_onnx"),
        "write": partial(_write_weights, subject, folder / "weights", to_disk=False),
        "write to disk": partial(_write_weights, subject, folder / "weights", to_disk=True),
    }
    subject.forward()
    # Apart, since a write that is still on its way to the disk would slow the next job.
    times = medians(jobs, 3 * ROUNDS)
    for key, job in writing.items():
        os.sync()
        times |= medians({key: job}, ROUNDS)
    return times


def _peer(name: str, tool: str, folder: Path) -> float | None:
    """The second call's seconds, as the first has slow imports; None if the tool fails."""
    from torch.utils.tensorboard import SummaryWriter

    warnings.simplefilter("ignore")
    logging.disable()
    subject = SUBJECTS[name]()

    def draw() -> None:
        with SummaryWriter(folder / "torch_logs") as writer:
            writer.add_graph(subject.model, subject.example)

    path, call = folder / f"{tool}.onnx", (subject.example,)
    export = partial(torch.onnx.export, subject.model, call, path, input_names=["x"])
    shapes = [dict.fromkeys(subject.axes, torch.export.Dim.AUTO)]
    job: Job = {
        "add_graph": draw,
        "dynamo": partial(export, dynamic_shapes=shapes),
        "legacy": partial(export, dynamic_axes={"x": subject.axes}, dynamo=False),
    }[tool]
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the exporters print from C++ too
    try:
        job()
    except Exception:
        return None
    return seconds(job)


def _latencies(name: str, folder: Path, files: list[str]) -> dict[str, float]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # An idle session's threads would otherwise spin while the next session runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    feed = {"x": SUBJECTS[name]().example.numpy()}
    sessions = {f: onnxruntime.InferenceSession(folder / f"{f}.onnx", options) for f in files}
    return medians({f: partial(one.run, None, feed) for f, one in sessions.items()}, 10 * ROUNDS)


def _node_count(path: Path) -> int:
    import onnx

    return len(onnx.load(path, load_external_data=False).graph.node)


def compare(name: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        own = in_new_process(_later_calls, name, folder)
        peers = {t: in_new_process(_peer, name, t, folder) for t in ("add_graph", *EXPORTERS)}
        _report_times(own, peers, is_deep=name == "llama_deep")
        for tool in ("add_graph", "export_onnx"):
            first, peak = in_new_process(_first_call, name, tool, folder)
            report(f"{tool}: first call less a later one, s", first - own[tool], at_most=0.2)
            report(f"{tool}: peak memory over a forward pass, MB", peak, at_most=64)
        files = [tool for tool in EXPORTERS if peers[tool] is not None]
        latency = in_new_process(_latencies, name, folder, ["truegraph", *files])
        if files:
            ratio = latency["truegraph"] / min(latency[tool] for tool in files)
            report("ONNX Runtime's latency / that of PyTorch's best file", ratio, at_most=1.02)
        most = _node_count(folder / "dynamo.onnx") if "dynamo" in files else None
        report("nodes, guards included", _node_count(folder / "truegraph.onnx"), at_most=most)


def _report_times(own: dict[str, float], peers: dict[str, float | None], is_deep: bool) -> None:
    for key, taken in own.items():
        report(f"{key}, s", taken)
    forward, draw, export = own["forward"], own["add_graph"], own["export_onnx"]
    report("add_graph / forward", draw / forward, at_most=2.5 if is_deep else 1.25)
    for key in ("write", "write to disk"):
        floor = 2 * forward + own[key]
        report(
            f"export_onnx / (2 forward + {key})", export / floor, at_most=None if is_deep else 1.25
        )
    for tool, title, ours, least in (
        ("add_graph", "SummaryWriter.add_graph", draw, 6),
        ("dynamo", EXPORTERS["dynamo"], export, 150 if is_deep else 8),
        ("legacy", EXPORTERS["legacy"], export, 3),
    ):
        if (theirs := peers[tool]) is None:
            print(f"  {title} fails")
        else:
            report(f"{title} ({theirs:.2f} s) / truegraph", theirs / ours, at_least=least)
