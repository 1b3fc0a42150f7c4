"""ONNX operators as expressions in the images, and the model that computes one."""

import graphlib
import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from onnx import helper, numpy_helper

from randms.train_lib.errors import UsageError

OPSET, IR_VERSION = 18, 8  # Those of ONNX 1.13.
MAX_BYTES = 2**31 - 2**24  # Of arrays: what a protobuf message holds, less room for the nodes.

Shape = Sequence[Any]  # Each size is an integer, or an expression in BATCH.


class Unsupported(Exception):
    """A form that has no translation. The message follows a primitive's name."""


class Node:
    """An operator's one output. Inputs may be arrays, or lists of integers such as axes."""

    def __init__(self, operator: str, *inputs: "Value | Sequence[int]", **attributes: Any) -> None:
        self.operator, self.attributes = operator, attributes
        self.inputs = [x if isinstance(x, Value) else np.array(x, np.int64) for x in inputs]


Value = Node | np.ndarray

(BATCH,) = jax.export.symbolic_shape("batch")
IMAGES = Node("Input")


def require(supported: object, otherwise: str) -> None:
    if not supported:
        raise Unsupported(otherwise)


def is_static(shape: Shape) -> bool:
    return not any(map(jax.export.is_symbolic_dim, shape))


def stored_dtype(dtype: Any) -> np.dtype:
    """Floats of any width become float32, for which alone ONNX Runtime has every kernel."""
    if jnp.issubdtype(dtype, jnp.floating):
        return np.dtype(np.float32)
    require(str(dtype) in ("bool", "uint8", "int32", "int64"), f"on {dtype}")
    return np.dtype(dtype)


def cast(x: Value, dtype: np.dtype) -> Node:
    return Node("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


def sizes(shape: Shape) -> Value:
    """`shape` as a vector, for the batch at hand."""
    if is_static(shape):
        return np.array(shape, np.int64)
    fixed = [size if is_static([size]) else 0 for size in shape]
    each = [0 if is_static([size]) else size // BATCH for size in shape]
    linear = is_static(each) and [a * BATCH + b for a, b in zip(each, fixed, strict=True)]
    require(linear == list(shape), f"with the shape {tuple(shape)}")
    return Node("Add", Node("Mul", Node("Shape", IMAGES, end=1), each), fixed)


def reshape(x: Value, shape: Shape) -> Value:
    if isinstance(x, np.ndarray):
        return x.reshape(shape)
    inferred = [size if is_static([size]) else -1 for size in shape]
    return Node("Reshape", x, inferred if inferred.count(-1) <= 1 else sizes(shape))


def transpose(x: Value, order: Any) -> Value:
    if isinstance(x, np.ndarray):
        return x.transpose(order)
    return x if list(order) == sorted(order) else Node("Transpose", x, perm=list(map(int, order)))


def regroup(x: Value, shape: Shape, groups: Sequence[Sequence[int]]) -> Value:
    """Gives `x`, which has this `shape`, one axis for each group of its axes."""
    x = transpose(x, [axis for group in groups for axis in group])
    if all(len(group) == 1 for group in groups):
        return x
    return reshape(x, [math.prod(shape[axis] for axis in group) for group in groups])


def build(results: Mapping[str, tuple[Value, Any]], image_shape: Shape) -> onnx.ModelProto:
    """The model of the nodes that some named values need, each given with its abstract value.

    Equal arrays are stored once.
    """
    ends = {Node("Identity", value): aval for value, aval in results.values()}
    names = {IMAGES: "images", **dict(zip(ends, results, strict=True))}
    arrays: dict[tuple[Any, ...], onnx.TensorProto] = {}

    def name(x: Value) -> str:
        if isinstance(x, Node):
            return names.setdefault(x, f"{x.operator}_{len(names)}")
        key = x.dtype, x.shape, hashlib.sha256(x.tobytes()).digest()
        if key not in arrays:
            arrays[key] = numpy_helper.from_array(x, f"constant_{len(arrays)}")
        return arrays[key].name

    def port(node: Node, dtype: Any, shape: Shape) -> onnx.ValueInfoProto:
        dims = [int(size) if is_static([size]) else str(size) for size in shape]
        return helper.make_tensor_value_info(
            name(node), helper.np_dtype_to_tensor_dtype(stored_dtype(dtype)), dims
        )

    nodes = [
        helper.make_node(
            node.operator, [*map(name, node.inputs)], [name(node)], name(node), **node.attributes
        )
        for node in _in_order(ends)
        if node is not IMAGES
    ]
    if sum(array.ByteSize() for array in arrays.values()) > MAX_BYTES:
        raise UsageError("Cannot export to ONNX: the network exceeds the 2 GiB that a file holds.")
    inputs = [port(IMAGES, np.dtype(np.uint8), (BATCH, *image_shape))]
    outputs = [port(end, aval.dtype, aval.shape) for end, aval in ends.items()]
    return helper.make_model(
        helper.make_graph(nodes, "classifier", inputs, outputs, list(arrays.values())),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="randms",
    )


def _in_order(outputs: Iterable[Node]) -> list[Node]:
    """`outputs` and all that they need, each after its inputs."""
    needs: dict[Node, list[Node]] = {}
    pending = [*outputs]
    while pending:
        if (node := pending.pop()) not in needs:
            needs[node] = [x for x in node.inputs if isinstance(x, Node)]
            pending += needs[node]
    return list(graphlib.TopologicalSorter(needs).static_order())
