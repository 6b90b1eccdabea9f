"""Compares a captured program, replayed and in ONNX Runtime, with eager PyTorch."""

import copy
import io
import warnings

import onnxruntime
import torch
import truegraph


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def tensors(value):
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def session_of(graph, **options):
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", truegraph.GraphWarning)
        graph.to_onnx(file, **options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(file.getvalue(), settings)


def run_file(session, *inputs):
    """The outputs by name. A guard that fires is raised as `run` would raise it."""
    arrays = [torch.as_tensor(value).detach().clone().numpy() for value in inputs]
    feed = dict(zip((one.name for one in session.get_inputs()), arrays, strict=True))
    try:
        results = session.run(None, feed)
    except Exception as error:
        if "truegraph_guard: " in str(error):
            raise truegraph.GuardError(str(error)) from None
        raise
    names = (one.name for one in session.get_outputs())
    return {name: torch.from_numpy(array) for name, array in zip(names, results, strict=True)}


def assert_same(got, want):
    assert [type(leaf) for leaf in leaves(got)] == [type(leaf) for leaf in leaves(want)]
    torch.testing.assert_close(leaves(got), leaves(want), rtol=1e-4, atol=1e-5, equal_nan=True)


def assert_replays(graph, program, make_args):
    """`make_args()` gives equal arguments in fresh memory each time."""
    ours, theirs = make_args(), make_args()
    assert_same((graph.run(*ours), ours), (program(*theirs), theirs))


def assert_file_agrees(session, program, make_args):
    """The results, and the new value of each input. Ints among the arguments are dynamic."""
    args = make_args()
    inputs = [leaf for leaf in leaves(args) if isinstance(leaf, torch.Tensor | int)]
    before = copy.deepcopy(inputs)
    outputs = run_file(session, *inputs)
    wanted = tensors(program(*args))
    assert_same(list(outputs.values())[: len(wanted)], wanted)
    for declared, old, new in zip(session.get_inputs(), before, inputs, strict=True):
        assert_same(outputs.get(f"{declared.name}.new", old), new)
