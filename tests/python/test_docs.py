"""The manual's examples run, its signatures and options are the real ones, and its links work."""

import inspect
import re
from pathlib import Path

import exported
import graph_files
import pytest
import torch
import transformers
import truegraph
from truegraph._command import main as export_command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.filterwarnings("error::truegraph.GraphWarning")
def test_the_readmes_program(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(python_blocks(PAGES[0])[0], {})
    assert "embed" in capsys.readouterr().out
    for path in ("runs/net", "net.onnx"):
        assert any(node.module == "embed" for node in truegraph.load(path).nodes)


@pytest.mark.filterwarnings("error::truegraph.GraphWarning")
def test_the_readmes_generate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    sizes = {"vocab_size": 40, "n_embd": 8, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    config = transformers.GPT2Config(**sizes, bos_token_id=1, eos_token_id=2, pad_token_id=0)
    model = transformers.GPT2LMHeadModel(config).eval()

    def prompt(*rows):
        return {"input_ids": torch.tensor(rows), "attention_mask": torch.tensor(rows).sign()}

    (program,) = (code for code in python_blocks(PAGES[0]) if "model.generate" in code)
    exec(program, {"truegraph": truegraph, "model": model, "prompt": prompt([5, 9, 3])})
    other = prompt([0, 0, 7, 11, 4], [8, 30, 6, 21, 13])
    session = exported.session_of(Path("chat.onnx").read_bytes())
    (tokens,) = exported.run(session, *other.values())
    assert tokens.tolist() == model.generate(**other, max_new_tokens=64).tolist()


def test_the_api_page_has_each_functions_signature():
    def bare(function):
        parameters = inspect.signature(function).parameters.values()
        return inspect.Signature([one.replace(annotation=one.empty) for one in parameters])

    public = {name: getattr(truegraph, name) for name in truegraph.__all__ if name.islower()}
    real = {f"truegraph.{name}{bare(function)}" for name, function in public.items()}
    shown = python_blocks(ROOT / "docs" / "python-api.md")[0]
    assert set(re.sub(r"\n +", " ", shown).splitlines()) == real


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]+", text)) - {"--help"}


@pytest.mark.parametrize("command", ["show", "check", "draw", "tensorboard", "diff"])
def test_the_command_line_page_has_each_option(command):
    page = (ROOT / "docs" / "command-line.md").read_text()
    (row,) = re.findall(rf"^\| \[`{command} .*", page, re.MULTILINE)
    assert options_in(row) == options_in(graph_files.run(command, "--help").stdout) - {"--output"}


def test_the_export_page_has_each_option(capsys):
    with pytest.raises(SystemExit):
        export_command.main(["--help"])
    page = (ROOT / "docs" / "export-command.md").read_text()
    assert options_in(page) == options_in(capsys.readouterr().out)


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_debugging_page_prints_what_it_shows(capsys):
    page = (ROOT / "docs" / "debugging.md").read_text()
    examples = re.findall(r"```python\n(.*?)```\n```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    names = {}
    for program, shown in examples:
        exec(program, names)
        pattern = re.escape(shown).replace(re.escape("..."), ".*")
        printed = capsys.readouterr().out
        assert re.fullmatch(pattern, printed), printed
