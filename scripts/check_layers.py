"""Fails if a C include or a Python import points up, or if a folder has no place in the order.

Usage: check_layers.py [ROOT]
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PACKAGE = "truegraph"

# From the bottom. Parts that share a level may not use each other.
C_LEVELS = [
    ["base"],
    ["ir"],
    ["reading"],
    ["onnx"],
    ["ops"],
    ["passes"],
    ["record"],
    ["text"],
    ["export"],
    ["view"],
    ["tensorboard"],
    ["inspect"],
    ["api", "cli"],
    ["python"],
]
PYTHON_LEVELS = [
    ["_core"],
    ["_undo"],
    ["_torch"],
    ["_devices", "_errors", "_quantization", "_fsdp"],
    ["_locations"],
    ["_findings"],
    ["_drawing"],
    ["_memory"],
    ["_journal", "_kernels", "_write_mask"],
    ["_event_writers"],
    ["_call"],
    ["_record"],
    ["_staging"],
    ["_script"],
    ["_capture"],
    ["_export"],
    ["_graph"],
    ["_api"],
    ["_command", "_setup"],
    ["__init__", "tensorboard"],
]

INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<quoted>[^"]+)"|<(?P<angled>[^>]+)>)')


class Use(NamedTuple):
    """A line that includes or imports from a part: a folder of `src`, or a name in the package."""

    line: int
    part: str


def part_of(path: Path, top: Path) -> str:
    return path.relative_to(top).parts[0].partition(".")[0]


def includes(path: Path, top: Path) -> Iterator[Use]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        if not match:
            continue
        name = match["quoted"] or match["angled"]
        folders = [path.parent, top] if match["quoted"] else [top]
        candidates = [(folder / name).resolve() for folder in folders]
        header = next((candidate for candidate in candidates if candidate.is_file()), None)
        if header and header.is_relative_to(top):
            yield Use(number, part_of(header, top))


def imported_names(node: ast.AST, package: tuple[str, ...]) -> list[list[str]]:
    """The absolute dotted names, split, that a statement in `package` imports."""
    if isinstance(node, ast.Import):
        return [alias.name.split(".") for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    anchor = package[: len(package) - node.level + 1] if node.level else ()
    module = node.module.split(".") if node.module else []
    return [[*anchor, *module, alias.name] for alias in node.names]


def imports(path: Path, top: Path) -> Iterator[Use]:
    package = path.relative_to(top.parent).parent.parts
    parts = {part_of(child, top) for child in top.iterdir()}
    for node in ast.walk(ast.parse(path.read_text(), path)):
        for first, *rest in imported_names(node, package):
            if first == PACKAGE:
                # A name that is no module is one that the package's own `__init__` defines.
                yield Use(node.lineno, rest[0] if rest and rest[0] in parts else "__init__")


def faults_in(path: Path, part: str, uses: Iterator[Use], levels: list[list[str]]) -> Iterator[str]:
    heights = {name: height for height, level in enumerate(levels) for name in level}
    if part not in heights:
        yield f"{path}: {part} has no place in the order in scripts/check_layers.py"
        return
    for use in sorted(set(uses)):
        # A part without a place is reported at its own files.
        if use.part != part and heights.get(use.part, -1) >= heights[part]:
            yield f"{path}:{use.line}: {part} uses {use.part}, which is not below it"


def faults(root: Path) -> Iterator[str]:
    top = root / "src"
    for path in sorted(top.rglob("*")):
        if path.suffix in (".c", ".h", ".def"):
            uses = includes(path, top)
            yield from faults_in(path.relative_to(root), part_of(path, top), uses, C_LEVELS)
    top = root / "python" / PACKAGE
    for path in sorted(top.rglob("*.py")):
        uses = imports(path, top)
        yield from faults_in(path.relative_to(root), part_of(path, top), uses, PYTHON_LEVELS)


if __name__ == "__main__":
    checkout = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    sys.exit("\n".join(faults(checkout.resolve())) or 0)
