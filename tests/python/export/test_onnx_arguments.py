"""`export_onnx` takes the calls that people have written for `torch.onnx.export`."""

import dataclasses
import inspect
import io

import pytest
import torch
import truegraph
from exported import Exported
from torch import nn
from torch.export import Dim


class Pair(nn.Module):
    def forward(self, x, y):
        return x.sum(0) + y.sum(0), x * 2


PAIR = (torch.ones(2, 3), torch.ones(4, 3))


def test_names_replace_the_first_inputs_and_outputs():
    file = Exported(Pair(), PAIR, input_names=["a"], output_names=["sum", "x"])
    assert list(file.outputs) == ["sum", "x"]
    assert list(file.inputs) == ["a", "y"]
    file.assert_computes(Pair(), *PAIR)


def masked(ids, mask=None, kinds=None):
    return {"sum": ids + 10 * mask + 100 * kinds, "ids": ids * 2}


TOKENS = {"ids": torch.ones(1), "kinds": torch.ones(2, 1), "mask": torch.ones(3, 1, 1)}


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["ids", "mask", "kinds"], ["ids", "kinds", "mask"]),
        (["a", "mask", "b"], ["a", "b", "mask"]),
        (["mask"], ["ids", "kinds", "mask"]),
    ],
)
def test_a_name_that_is_an_inputs_own_goes_to_that_input(given, names):
    file = Exported(masked, kwargs=TOKENS, input_names=given, dynamic_axes={"mask": {0: "n"}})
    assert list(file.inputs.items()) == list(zip(names, [[1], [2, 1], ["n", 1, 1]], strict=True))


def test_so_do_the_keys_of_a_dict_and_of_the_result():
    file = Exported(
        lambda batch: masked(**batch),
        (TOKENS,),
        kwargs={},
        input_names=["mask", "ids"],
        output_names=["twice", "sum"],
    )
    assert file.inputs == {"ids": [1], "batch.kinds": [2, 1], "mask": [3, 1, 1]}
    assert file.outputs == {"sum": [3, 2, 1], "twice": [1]}


def test_an_unknown_name_in_dynamic_axes_is_a_warning():
    file = Exported(Pair(), PAIR, dynamic_axes={"x": {0: "n"}, "z": [0]})
    assert file.inputs["x"] == ["n", 3]
    assert "names 'z'" in file.warnings[0]


def test_a_wildcard_with_axes_passes_over_ints():
    batch = {"ids": torch.ones(2), "count": 2}
    file = Exported(lambda b: b["ids"] * b["count"], (batch,), dynamic={"b.*": {0: "n"}})
    assert file.inputs == {"b.ids": ["n"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_names": ["a", "b", "c"]}, "has 3 names, but the file has 2 inputs"),
        ({"output_names": ["a", "b", "c"]}, "has 3 names, but the file has 2 outputs"),
        ({"input_names": ["a"], "output_names": ["a"]}, "'a' is empty or given twice"),
        ({"input_names": "ab"}, "list of strings"),
        ({"output_names": [1]}, "list of strings"),
        ({"input_names": ["a\0b"]}, "cannot be printed"),
        ({"custom_opsets": {"mine": "1"}}, "domains to versions"),
        ({"dynamic_axes": {"x": {2: "n"}}}, "axis 2 of `x`"),
        ({"dynamic_axes": ["x"]}, "must be a mapping"),
        ({"dynamic_shapes": {"z": {0: "n"}}}, "names 'z'.*x, y"),
        ({"dynamic_shapes": [{0: "n"}]}, "an entry for each"),
        ({"dynamic_shapes": [{0: 1.5}, None]}, "takes a Dim"),
        ({"dynamic_shapes": [{0: "n"}, {0: "n"}]}, "two sizes 'n'"),
        ({"dynamic_axes": {"x": [0]}, "dynamic": {"x": {0: "n"}}}, "only one of"),
        ({"opset": 18}, "no argument `opset`"),
    ],
)
def test_wrong_use_is_named(options, message):
    with pytest.raises(truegraph.UsageError, match=message):
        Exported(Pair(), PAIR, **options)


def test_dynamic_axes_go_by_the_files_names():
    file = Exported(
        Pair(),
        PAIR,
        input_names=["a", "b"],
        output_names=["sum", "twice"],
        dynamic_axes={"a": {0: "batch"}, "b": [0], "twice": {0: "batch"}},
    )
    assert file.inputs == {"a": ["batch", 3], "b": ["b_axis0", 3]}
    assert file.outputs == {"sum": [3], "twice": ["batch", 3]}
    file.assert_computes(Pair(), torch.randn(5, 3), torch.randn(1, 3))


def collection():
    shapes = torch.export.ShapesCollection()
    shapes[PAIR[0]] = {0: Dim("n")}
    return shapes


def additional_inputs():
    inputs = torch.export.AdditionalInputs()
    inputs.add(PAIR)
    inputs.add((torch.ones(5, 3), PAIR[1]))
    return inputs


SHAPES = {
    "by name": (lambda: {"x": {0: Dim("n")}, "y": None}, "n", 4),
    "by position": (lambda: ({0: Dim("n")}, {0: Dim("m", min=2, max=64)}), "n", "m"),
    "strings": (lambda: [{0: "n"}, {}], "n", 4),
    "axes in order": (lambda: [(Dim("n"), None), [Dim.STATIC, 3]], "n", 4),
    "hints": (lambda: [{0: Dim.AUTO}, {0: Dim.DYNAMIC}], "x_axis0", "y_axis0"),
    "derived": (lambda: [{0: (n := Dim("n"))}, {0: 2 * n}], "n", "2*n"),
    "collection": (collection, "n", 4),
    "additional inputs": (additional_inputs, "x_axis0", 4),
}


@pytest.mark.parametrize(("shapes", "first", "second"), SHAPES.values(), ids=SHAPES)
def test_each_form_of_dynamic_shapes(shapes, first, second):
    file = Exported(Pair(), PAIR, dynamic_shapes=shapes())
    assert file.inputs == {"x": [first, 3], "y": [second, 3]}


@dataclasses.dataclass
class Cache:
    keys: list
    values: list


def test_dynamic_shapes_follow_nested_arguments():
    def model(parts, cache, *rest, n, **named):
        return parts["a"][1].repeat(n)

    x = [torch.ones(size) for size in range(1, 7)]
    file = Exported(
        model,
        ({"a": [x[0], x[1]]}, Cache([x[2]], [x[3]]), x[4]),
        kwargs={"n": 2, "last": x[5]},
        dynamic_shapes={
            "parts": {"a": [None, {0: "a"}]},
            "cache": [[{0: "b"}], [(Dim("c"),)]],
            "rest": ({0: "d"},),
            "n": Dim.DYNAMIC,
            "named": {"last": {0: "e"}},
        },
    )
    assert list(file.inputs.values()) == [[1], ["a"], ["b"], ["c"], ["d"], [], ["e"]]


def test_an_automatic_axis_may_turn_out_fixed():
    def model(x):
        return x * (1, 2, 3)[len(x)]

    file = Exported(model, torch.ones(2, 3), dynamic_shapes=[(Dim.AUTO, Dim.AUTO)])
    assert file.inputs == {"x": [2, "x_axis1"]}
    with pytest.raises(truegraph.UnsupportedError, match="only when it is 2"):
        Exported(model, torch.ones(2, 3), dynamic_shapes=[(Dim.DYNAMIC, Dim.AUTO)])


def test_an_exported_program_brings_its_example_and_its_sizes():
    program = torch.export.export(Pair(), PAIR, dynamic_shapes=[{0: Dim("n")}, None])
    file = Exported(program)
    assert file.inputs == {"x": ["x_axis0", 3], "y": [4, 3]}
    file.assert_computes(Pair(), torch.randn(5, 3), PAIR[1])


@pytest.mark.parametrize(
    ("model", "kwargs", "name"),
    [
        (lambda x, w=None, y=None: x + y, None, "y"),
        (lambda x, **rest: x + rest["y"], None, "y"),
        (lambda x, parts=None, **rest: x + parts["y"], None, "parts.y"),
        (lambda x, y: x + y["y"], {}, "y.y"),
    ],
)
def test_a_last_dict_holds_keyword_arguments_where_the_model_has_them(model, kwargs, name):
    file = Exported(model, (PAIR[0], {"y": torch.ones(3)}), kwargs=kwargs)
    assert list(file.inputs) == ["x", name]


def test_the_defaults_of_every_argument_of_torch_are_accepted():
    parameters = inspect.signature(torch.onnx.export).parameters
    defaults = {name: one.default for name, one in list(parameters.items())[3:]}
    assert Exported(Pair().eval(), PAIR, **defaults).bytes == Exported(Pair().eval(), PAIR).bytes


def test_arguments_that_mean_nothing_here_change_nothing():
    options = {"dynamo": False, "do_constant_folding": False, "verbose": True, "optimize": False}
    assert Exported(Pair(), PAIR, **options).bytes == Exported(Pair(), PAIR).bytes


@pytest.mark.parametrize(
    "option",
    [
        {"export_params": False},
        {"export_modules_as_functions": True},
        {"custom_translation_table": {torch.ops.aten.add.Tensor: torch.add}},
        {"operator_export_type": torch.onnx.OperatorExportTypes.ONNX_ATEN},
        {"training": torch.onnx.TrainingMode.TRAINING},
    ],
    ids=lambda option: min(option),
)
def test_arguments_that_would_change_the_file_are_refused_by_name(option):
    with pytest.raises(truegraph.UnsupportedError, match=f"`{min(option)}="):
        Exported(Pair().eval(), PAIR, **option)


@pytest.mark.parametrize("f", [3, io.StringIO(), "a\0b"], ids=["int", "text", "null"])
def test_f_is_a_path_or_a_binary_file(f):
    with pytest.raises(truegraph.UsageError, match="`f`"):
        truegraph.export_onnx(Pair(), PAIR, f)


def test_to_onnx_lists_its_options():
    with pytest.raises(truegraph.UsageError, match=r"no option `dynamic`.*input_names"):
        truegraph.capture(Pair(), PAIR).to_onnx(io.BytesIO(), dynamic={})
