"""scripts/check_layers.py, on small trees."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "check_layers.py"

SOUND_TREE = {
    "src/base/text.h": "#include <stddef.h>\n",
    "src/ir/graph.h": '#include "base/text.h"\n',
    "src/ir/sym/build.c": '#include "ir/graph.h"\n',
    "src/api/program.h": '#include "ir/graph.h"\n',
    "python/truegraph/__init__.py": "from ._graph import Graph\n",
    "python/truegraph/_core.pyi": "from ._graph import Graph\n",
    "python/truegraph/_graph.py": "from . import _core\nfrom ._call.trees import flatten\n",
    "python/truegraph/_call/__init__.py": "from . import trees\n",
    "python/truegraph/_call/trees.py": "import tensorboard\nfrom .. import _core\n",
}


def check(root, added):
    for name, text in (SOUND_TREE | added).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    result = subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)
    return result.returncode, result.stderr.strip()


def test_a_sound_tree_passes(tmp_path):
    assert check(tmp_path, {}) == (0, "")


@pytest.mark.parametrize("header", ['"ir/graph.h"', '"../ir/graph.h"', "<ir/graph.h>"])
def test_an_include_that_points_up(tmp_path, header):
    found = check(tmp_path, {"src/base/text.c": f"\n#include {header}\n"})
    assert found == (1, "src/base/text.c:2: base uses ir, which is not below it")


def test_an_include_within_a_level(tmp_path):
    found = check(tmp_path, {"src/cli/main.c": '#include "api/program.h"\n'})
    assert found == (1, "src/cli/main.c:1: cli uses api, which is not below it")


@pytest.mark.parametrize(
    ("text", "used"),
    [
        ("\nfrom .._graph import Graph", "_graph"),
        ("\nfrom .. import _core, _graph", "_graph"),
        ("\nimport truegraph._graph", "_graph"),
        ("def later():\n    from truegraph import _graph", "_graph"),
        ("if TYPE_CHECKING:\n    from truegraph._graph import Graph", "_graph"),
        ("\nfrom .. import Graph", "__init__"),
        ("\nimport truegraph", "__init__"),
    ],
)
def test_an_import_that_points_up(tmp_path, text, used):
    path = "python/truegraph/_call/state.py"
    found = check(tmp_path, {path: text})
    assert found == (1, f"{path}:2: _call uses {used}, which is not below it")


@pytest.mark.parametrize("path", ["src/extra/a.c", "python/truegraph/extra/a.py"])
def test_a_folder_without_a_place(tmp_path, path):
    status, message = check(tmp_path, {path: ""})
    assert status == 1
    assert message.startswith(f"{path}: extra has no place")
