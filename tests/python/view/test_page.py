"""The page, in Chromium. No test may leave an error in the console or make a request."""

import copy
import html
import re

import pytest
import torch
import truegraph
import viewed_models as models
from chromium import browse, find_chromium
from drawn_page import DrawnPage
from graph_files import run
from torch import nn

X = torch.ones(2, 8)


@pytest.fixture(scope="module")
def tab():
    chromium = find_chromium()
    if not chromium:
        pytest.skip("Chromium is not installed")
    with browse(chromium, DrawnPage) as opened:
        yield opened


@pytest.fixture
def show(tab, tmp_path):
    def show(drawable, **options):
        drawable.draw(tmp_path / "m.html", **options)
        tab.open(tmp_path / "m.html")
        return tab

    tab.errors.clear()
    tab.requests.clear()
    yield show
    tab.evaluate("0")  # collects the last events
    assert (tab.errors, tab.requests) == ([], [])


@pytest.fixture(scope="module")
def small():
    return truegraph.capture(models.Small(12), models.image())


def test_a_module_opens_in_place_and_closes(show, small):
    page = show(small, depth=2)
    assert page.titles() == ["x", "stem", "body", "Residual", "mean", "heads.0", "output"]
    assert "\N{MULTIPLICATION SIGN} 12" in page.text(".repeats")
    page.click("box('Residual')", count=2)
    assert page.titles()[3:9] == ["Residual", "conv1", "relu", "conv2", "add", "relu"]
    page.click("box('body').querySelector('.toggle')")
    assert page.titles() == ["x", "stem", "body", "mean", "heads.0", "output"]


def test_the_panel_has_named_arguments_weights_and_source(show, small):
    page = show(small)
    page.click("box('stem')")
    facts = dict(zip(page.text("dt").split("\n"), page.text("dd").split("\n"), strict=True))
    assert (facts["stride"], facts["kernel_size"]) == ("[2, 2]", "[3, 3]")
    assert facts["weight"] == "f32[4, 3, 3, 3] stem.weight"
    assert facts["returns"] == "f32[2, 4, 4, 4]"
    assert "self.stem(x)" in page.text("pre .here")


def test_search_reaches_into_a_folded_repeat(show, small):
    page = show(small, depth=1)
    page.search("body.7.conv2")
    assert (page.titles(".selected"), page.text("#path")) == (["conv2"], "body.7.conv2")
    assert "body.7.conv2.weight" in page.text("#panel")
    page.press("]")
    assert "body.8.conv2.weight" in page.text("#panel")
    page.search("body.2.conv1.bias")
    assert page.text("#path") == "body.2.conv1"
    page.search("no such thing")
    assert page.text("#matches") == "Nothing matches"


def test_the_keys_walk_the_graph(show, small):
    page = show(small, depth=1)
    page.press("ArrowDown", "ArrowDown", "ArrowDown")
    assert page.titles(".selected") == ["body"]
    page.press("Enter", "ArrowDown")
    assert page.titles(".selected") == ["Residual"]
    page.press("Escape", "ArrowUp")
    assert page.titles(".selected") == ["stem"]


def test_pan_zoom_and_theme(show, small):
    page = show(small, depth=1)

    def place():
        return page.evaluate("box('stem').getBoundingClientRect().toJSON()")

    first = place()
    page.mouse("mousePressed", 30, 300, button="left", clickCount=1)
    page.mouse("mouseMoved", 80, 320, button="left")
    page.mouse("mouseReleased", 80, 320, button="left", clickCount=1)
    assert (place()["x"], place()["y"]) == pytest.approx((first["x"] + 50, first["y"] + 20), abs=1)
    page.press("+")
    assert place()["width"] == pytest.approx(1.25 * first["width"], abs=1)
    page.press("f")
    assert place() == pytest.approx(first, abs=1)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("all('#theme')[0]")
    assert page.evaluate(background) != light


def test_each_colouring_that_has_numbers(show):
    model = nn.Sequential(nn.Linear(8, 256), nn.Linear(256, 2))
    page = show(truegraph.capture(model, X))
    assert page.text("option").split() == ["kind", "memory", "parameters"]
    page.press("c")
    heats = page.evaluate("all('.heated').map(one => one.style.getPropertyValue('--heat'))")
    assert heats[0] == "100%" != heats[1]
    assert page.text(".heated .detail").split("\n") == ["2.05 kB", "16 B"]

    page = show(truegraph.capture(model, X, backward=True, values=True, profile=True))
    for meaning in ("Time", "Memory", "Parameters", "magnitude", "gradient"):
        page.press("c")
        assert meaning in page.text("#legend")
        assert page.titles(".heated")


def test_it_opens_on_the_nan(show):
    page = show(truegraph.capture(models.with_nan_in(7), X, values=True))
    assert page.titles(".alarm") == ["layers.7", "log"]
    assert page.titles(".selected") == ["log"]
    assert "layers.8..11" in page.titles(".spread")
    assert "16 NaN of 16" in page.text("#panel")


def test_it_opens_on_the_module_that_raised(show):
    model = models.Deep()
    model.layers[5].fc = nn.Linear(3, 8)
    page = show(truegraph.capture(model, X, partial=True))
    assert page.titles(".alarm") == ["layers.5", "fc"]
    assert "cannot be multiplied" in page.text(".finding")


def test_a_difference(show):
    before = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8), nn.ELU(), nn.Linear(8, 2))
    after = copy.deepcopy(before).append(nn.Sigmoid())
    after[1], after[3] = nn.Identity(), nn.ReLU()
    page = show(truegraph.diff(truegraph.capture(before, X), truegraph.capture(after, X)))
    assert page.titles(":not(.faded)") == ["Tanh", "ReLU", "Sigmoid"]
    assert (page.titles(".removed"), page.titles(".added")) == (["Tanh"], ["Sigmoid"])
    page.click("all('.finding.changed')[0]")
    assert "aten.elu" in page.text("#panel")


def test_the_first_divergence_is_marked(show):
    before = models.Deep()
    after = copy.deepcopy(before)
    after.layers[4].fc.bias.data += 1
    graphs = (truegraph.capture(model, X) for model in (before, after))
    page = show(truegraph.diff(*graphs, args=X))
    assert (page.titles(".open"), page.titles(".diverges")) == (["layers.4"], ["fc"])


def test_a_training_step_is_forward_backward_and_optimizer(show):
    model = models.Deep(2)
    optimizer = torch.optim.Adam(model.parameters())

    def step(x):
        model(x).sum().backward()
        optimizer.step()

    page = show(truegraph.capture(step, X), depth=1)
    assert [one for one in page.titles() if one != "output"][-2:] == ["backward", "optimizer"]
    page.click("box('optimizer')", count=2)
    assert {f"model.{name}" for name, _ in model.named_parameters()} < set(page.titles())


def test_a_long_forward_pass_leaves_the_rest_of_a_step_in_sight(show):
    model = nn.Sequential(*(nn.Linear(width, width + 1) for width in range(8, 24)))
    optimizer = torch.optim.SGD(model.parameters())

    def step(x):
        model(x).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    page = show(truegraph.capture(step, X))
    clipping = f" operators of test_page.py:{step.__code__.co_firstlineno + 2}"
    assert clipping in page.text(".detail")
    assert {"model", "backward", "optimizer"} < set(page.titles(":not(.open)"))
    assert page.evaluate("box('optimizer').getBoundingClientRect().bottom < innerHeight")


def test_branches_and_loops(show, tmp_path):
    page = show(models.with_control_flow(tmp_path))
    assert page.titles(".open.control") == [
        "loop n times",
        "if sum(...).item() > 0.0",
        "else, if not (sum(...).item() > 0.0)",
    ]


def test_an_onnx_file_through_the_command(show, tab, tmp_path):
    truegraph.export_onnx(models.Small().eval(), models.image(), tmp_path / "m.onnx")
    assert run("draw", tmp_path / "m.onnx", "-o", tmp_path / "m.html").returncode == 0
    tab.open(tmp_path / "m.html")
    tab.search("stem")
    assert "onnx.Conv" in tab.text("#panel")


def test_names_and_source_stay_text(show):
    def hostile(x):
        return x.sin()  # </script><img src="x" onerror="console.error(1)"><!--

    page = show(truegraph.capture(hostile, X))
    page.click("box('sin')")
    assert '</script><img src="x"' in page.text("pre .here")
    page = show(truegraph.capture(models.Unsafe(), *models.Unsafe.call()), depth=2)
    assert {'<b>"q"</b>', "__proto__", "名前"} <= set(page.titles())
    page.search("<b>")
    assert page.text("h2") == '<b>"q"</b>'
    assert page.evaluate("all('img, h2 b, svg b').length") == 0


def test_a_large_graph_draws_only_what_is_open(show):
    page = show(truegraph.capture(*models.llama(80)))
    assert {"layers.0..79", "self_attn"} <= set(page.titles())
    assert len(page.titles()) < 20


@pytest.mark.parametrize(("what", "least"), [(".box:not(.open) .face", 80), (".shape", 20)])
def test_no_two_boxes_or_shapes_overlap(show, what, least):
    page = show(truegraph.capture(*models.llama(2)), depth=9)
    areas = page.evaluate(f"all('{what}').map(one => one.getBoundingClientRect().toJSON())")
    assert len(areas) > least
    for at, a in enumerate(areas):
        for b in areas[:at]:
            is_beside = a["right"] <= b["left"] or b["right"] <= a["left"]
            assert is_beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_a_notebook_gets_the_same_page_in_a_frame(small, tmp_path):
    small.draw(tmp_path / "m.html", focus="body")
    frame = small.draw(focus="body")._repr_mimebundle_()["text/html"]
    page = re.fullmatch(r'<iframe sandbox="allow-scripts" [^<>]* srcdoc="([^"]*)"></iframe>', frame)
    assert html.unescape(page[1]) == (tmp_path / "m.html").read_text()


def test_source_can_be_left_out_and_a_file_gets_none_unasked(small, tmp_path):
    def has_source(graph, **options):
        graph.draw(tmp_path / "m.html", **options)
        return "self.stem(x)" in (tmp_path / "m.html").read_text()

    small.save(tmp_path / "m.tg")
    loaded = truegraph.load(tmp_path / "m.tg")
    assert has_source(small) and has_source(loaded, source=True)
    assert not has_source(loaded) and not has_source(small, source=False)
    assert models.__file__ not in (tmp_path / "m.html").read_text()
    for flags in ([], ["--source"]):
        run("draw", tmp_path / "m.tg", "-o", tmp_path / "m.html", *flags)
        assert ("self.stem(x)" in (tmp_path / "m.html").read_text()) == bool(flags)


def test_only_python_files_are_quoted(tmp_path):
    (tmp_path / "notes.txt").write_text("private words\n")
    (tmp_path / "m.tg").write_text(
        f'truegraph 1\ninput %x: f32[2]\nfile a = "{tmp_path}/notes.txt"\n'
        "%y: f32[2] = sin(%x) at a:1\noutput %y\n"
    )
    truegraph.load(tmp_path / "m.tg").draw(tmp_path / "a.html", source=True)
    run("draw", tmp_path / "m.tg", "-o", tmp_path / "b.html", "--source")
    assert not any("private words" in (tmp_path / f"{name}.html").read_text() for name in "ab")
