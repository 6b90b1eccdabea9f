"""Hands a file to ONNX Runtime's quantizers, in a form in which they see every weight."""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.onnx_model import ONNXModel
from torch import Tensor

import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from .._errors import UnsupportedError
from .._export.runtime import OrtSession

_BLOCK = 32  # weights that share a scale
_COMPUTE_IN_INT8 = 4  # MatMulNBits' `accuracy_level`
_LEAST_ROWS = 1024  # a smaller table, as of positions, is not worth its error
_LARGEST_FILE = 2**31 - 2**26


def first_output(path: Path, inputs: Sequence[Tensor]) -> Tensor:
    return OrtSession(str(path)).run(inputs, f"for the example of {path.name}")[0].double()


def loss(before: Tensor, path: Path, inputs: Sequence[Tensor]) -> str:
    """How far the quantized file is from `before`, the first output that it had."""
    after = first_output(path, inputs)
    if after.shape != before.shape:
        return f"On the example, the first output's sizes change to {list(after.shape)}"
    error = float((after - before).norm() / before.norm().clamp(min=1e-30))
    return f"On the example, the first output changes by {error:.1%} (root mean square)"


def quantize(path: Path, bits: int) -> None:
    """A scale for each block loses far less, but only `quantize_dynamic` takes convolutions."""
    model = onnx.load(path)
    data = Path(f"{path}.data")
    is_large = data.exists()
    data.unlink(missing_ok=True)
    with _quiet():
        ONNXModel(model).replace_gemm_with_matmul()
        if bits == 8 and _is_mostly_convolutions(model.graph):
            _store_transposes(model.graph)
            quantize_dynamic(
                model,
                path,
                weight_type=QuantType.QUInt8,
                use_external_data_format=is_large,
                extra_options={"EnableSubgraph": True},
            )
            return
        _quantize_blocks(model, bits)
    is_large = sum(len(weight.raw_data) for weight in model.graph.initializer) > _LARGEST_FILE
    onnx.save(model, path, save_as_external_data=is_large, location=data.name)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Unless there is a handler, the tools set up logging for the process, and log each node."""
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _nodes(graph: GraphProto, kind: str) -> list[NodeProto]:
    return [node for part in _graphs(graph) for node in part.node if node.op_type == kind]


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}


def _is_mostly_convolutions(graph: GraphProto) -> bool:
    """Or recurrent layers, whose weights also have more than two axes."""
    sizes = [(len(weight.dims), math.prod(weight.dims)) for weight in graph.initializer]
    return 2 * sum(size for rank, size in sizes if rank > 2) > sum(size for _, size in sizes)


def _matrices(graph: GraphProto) -> dict[str, TensorProto]:
    return {
        weight.name: weight
        for weight in graph.initializer
        if len(weight.dims) == 2 and weight.data_type == TensorProto.FLOAT
    }


def _transposed(graph: GraphProto, weight: TensorProto) -> str:
    name = f"{weight.name}_Transposed"  # as `replace_gemm_with_matmul` calls it
    if all(other.name != name for other in graph.initializer):
        graph.initializer.append(numpy_helper.from_array(numpy_helper.to_array(weight).T, name))
    return name


def _store_transposes(graph: GraphProto) -> None:
    """A weight with several uses, as a tied one, is stored once and transposed by a node."""
    matrices = _matrices(graph)
    sources = {
        node.output[0]: matrices[node.input[0]]
        for node in _nodes(graph, "Transpose")
        if node.input[0] in matrices and _attributes(node).get("perm", [1, 0]) == [1, 0]
    }
    for node in _nodes(graph, "MatMul"):
        if node.input[1] in sources:
            node.input[1] = _transposed(graph, sources[node.input[1]])
    _drop_unused(graph)


def _drop_unused(graph: GraphProto) -> None:
    def used() -> set[str]:
        names = {value.name for part in _graphs(graph) for value in part.output}
        return names.union(*(node.input for part in _graphs(graph) for node in part.node))

    needed = used()
    for part in list(_graphs(graph)):
        for at in reversed(range(len(part.node))):
            if part.node[at].op_type == "Transpose" and part.node[at].output[0] not in needed:
                del part.node[at]
    needed = used()
    for at in reversed(range(len(graph.initializer))):
        if graph.initializer[at].name in needed:
            needed.remove(graph.initializer[at].name)  # the quantizer adds one for each use
        else:
            del graph.initializer[at]


def _quantize_blocks(model: onnx.ModelProto, bits: int) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    graph = model.graph
    _store_transposes(graph)
    quantizer = MatMulNBitsQuantizer(
        model, bits, block_size=_BLOCK, is_symmetric=True, accuracy_level=_COMPUTE_IN_INT8
    )
    tables = _tables(graph)
    # A table is packed as the product with it would be, so a tied one is stored once.
    products = [
        helper.make_node("MatMul", ["", _transposed(graph, table)], [""])
        for table in tables.values()
    ]
    packed = {
        name: quantizer.node_quantizer.quantize(product, [graph])[0].input[1:]
        for name, product in zip(tables, products, strict=True)
    }
    for part in list(_graphs(graph)):
        for at, node in reversed(list(enumerate(part.node))):
            if _is_lookup(node) and node.input[0] in packed:
                _look_up_packed(graph, part, at, packed[node.input[0]], bits)
    quantizer.process()
    _drop_unused(graph)
    if not tables and not _nodes(graph, "MatMulNBits"):
        raise UnsupportedError(
            f"--quantize int{bits} is for matrix products and embeddings, and the model has none"
        )


def _is_lookup(node: NodeProto) -> bool:
    return node.op_type == "Gather" and _attributes(node).get("axis", 0) == 0


def _tables(graph: GraphProto) -> dict[str, TensorProto]:
    """The embeddings, but no table of rotations or other constants."""
    matrices = _matrices(graph)
    names = [node.input[0] for node in _nodes(graph, "Gather") if _is_lookup(node)]
    return {
        name: matrices[name]
        for name in names
        if name in matrices
        and name.endswith("weight")
        and matrices[name].dims[0] >= _LEAST_ROWS
        and matrices[name].dims[1] % _BLOCK == 0
    }


def _look_up_packed(
    graph: GraphProto, part: GraphProto, at: int, packed: Sequence[str], bits: int
) -> None:
    """Replaces the Gather at position `at` of `part`."""
    node = part.node[at]
    blocks, scales = packed
    sizes, rows = f"{node.output[0]}/sizes", f"{node.output[0]}/rows"
    graph.initializer.append(helper.make_tensor(sizes, TensorProto.INT64, [2], [0, -1]))
    lookup = helper.make_node(
        "GatherBlockQuantized",
        [rows, node.input[1], scales],
        node.output,
        node.name,
        domain="com.microsoft",
        bits=bits,
        block_size=_BLOCK,
        gather_axis=0,
        quantize_axis=1,
    )
    node.CopyFrom(lookup)
    part.node.insert(at, helper.make_node("Reshape", [blocks, sizes], [rows], rows))
