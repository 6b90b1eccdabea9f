"""The README's program runs, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest
import truegraph

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.filterwarnings("error::truegraph.GraphWarning")
def test_the_readmes_program(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(import .*?)```", PAGES[0].read_text(), re.DOTALL)[1], {})
    assert "embed" in capsys.readouterr().out
    for path in ("runs/net", "net.onnx"):
        assert any(node.module == "embed" for node in truegraph.load(path).nodes)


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
