"""The core's schema parser and operator table, against the installed PyTorch."""

import collections
import subprocess
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parents[3]
TABLE_VERSION = "2.13"  # of the PyTorch whose schemas the rows quote


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    program = tmp_path_factory.mktemp("probe") / "probe"
    sources = [Path(__file__).with_name("schema_probe.c"), ROOT / "build/dev/libtruegraph.a"]
    includes = [f"-I{ROOT}/src", f"-I{ROOT}/include"]
    subprocess.run(["cc", *includes, *sources, "-lm", "-o", program], check=True)

    def run(*args, lines=()):
        text = "".join(f"{line}\n" for line in lines)
        return subprocess.check_output([program, *args], input=text, text=True).splitlines()

    return run


def describe_parameter(parameter):
    kind = parameter.type
    is_optional = isinstance(kind, torch.OptionalType)
    kind = kind.getElementType() if is_optional else kind
    is_list = isinstance(kind, torch.ListType)
    while isinstance(kind, torch.ListType | torch.OptionalType):
        kind = kind.getElementType()
    flags = [
        isinstance(kind, torch.TensorType),
        is_list,
        is_optional,
        parameter.kwarg_only,
        parameter.alias_info is not None and parameter.alias_info.is_write,
        parameter.has_default_value(),
    ]
    return f"{parameter.name}:{''.join(str(int(flag)) for flag in flags)} "


def describe(schema):
    name = f"{schema.name.replace('::', '.')}.{schema.overload_name or 'default'}"
    sides = ("".join(map(describe_parameter, side)) for side in (schema.arguments, schema.returns))
    return f"{name} {'-> '.join(sides)}"


def test_every_schema_of_pytorch_is_read_as_pytorch_reads_it(probe):
    schemas = torch._C._jit_get_all_schemas()
    assert len(schemas) > 3000
    pairs = zip(probe(lines=schemas), schemas, strict=True)
    assert [(found, str(schema)) for found, schema in pairs if found != describe(schema)] == []


def name_of(schema):
    return schema.partition("(")[0]


def test_no_operator_has_two_rows(probe):
    counts = collections.Counter(map(name_of, probe("rows")))
    assert [name for name, count in counts.items() if count > 1] == []


def test_rows_quote_the_schemas_of_pytorch(probe):
    known = {name_of(str(schema)): schema for schema in torch._C._jit_get_all_schemas()}
    rows = [row for row in probe("rows") if row.startswith("aten::")]
    present = [row for row in rows if name_of(row) in known]
    assert len(present) > 0.95 * len(rows)
    if torch.__version__.startswith(TABLE_VERSION):
        assert [row for row in present if row != str(known[name_of(row)])] == []

    # Another release may add or drop arguments with defaults; rules read the others by name.
    def required(schema):
        return [each.name for each in schema.arguments if not each.has_default_value()]

    renamed = [
        row
        for row in present
        if not set(required(torch._C.parse_schema(row)))
        <= {each.name for each in known[name_of(row)].arguments}
    ]
    assert renamed == []
