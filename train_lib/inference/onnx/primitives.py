"""A rule for each JAX primitive, from its equation and operands to ONNX. `RULES` lists them."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from randms.train_lib.inference.onnx.graph import (
    Node,
    Shape,
    Unsupported,
    Value,
    cast,
    is_static,
    regroup,
    require,
    reshape,
    sizes,
    transpose,
)

ZERO, ONE, INFINITY = (np.array(x, np.float32) for x in (0, 1, np.inf))


class Equation(NamedTuple):
    params: dict[str, Any]
    shapes: list[Shape]  # The operands'.
    shape: Shape  # The first result's.
    dtype: np.dtype


Rule = Callable[..., Value | list[Value]]


def _plain(operator: str, **attributes: Any) -> Rule:
    return lambda eqn, *xs: Node(operator, *xs, **attributes)


def _logical(operator: str) -> Rule:
    def rule(eqn: Equation, *xs: Value) -> Value:
        require(eqn.dtype == bool, "on integers")
        return Node(operator, *xs)

    return rule


def _reduce(operator: str) -> Rule:
    return lambda eqn, x: Node(operator, x, eqn.params["axes"], keepdims=0, noop_with_empty_axes=1)


def _arg(operator: str) -> Rule:
    return lambda eqn, x: cast(Node(operator, x, axis=eqn.params["axes"][0], keepdims=0), eqn.dtype)


# ONNX Runtime merges a Relu, or the Add of a constant, into the convolution before it.
def _max(eqn: Equation, x: Value, y: Value) -> Value:
    return Node("Relu", x) if _is_zero(y) and eqn.dtype == np.float32 else Node("Max", x, y)


def _sub(eqn: Equation, x: Value, y: Value) -> Value:
    return Node("Add", x, np.asarray(-y)) if isinstance(y, np.ndarray) else Node("Sub", x, y)


def _integer_pow(eqn: Equation, x: Value) -> Value:
    if (power := eqn.params["y"]) in (2, 3):
        return functools.reduce(functools.partial(Node, "Mul"), [x] * power)
    return Node("Pow", x, np.array(power, eqn.dtype))


def _round(eqn: Equation, x: Value) -> Value:
    require(eqn.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN, "away from zero")
    return Node("Round", x)


def _select(eqn: Equation, which: Value, *cases: Value) -> Value:
    require(len(cases) == 2, f"of {len(cases)} cases")
    which = cast(which, np.dtype(bool))
    if eqn.dtype == bool:  # ONNX Runtime has no Where for these.
        return cast(Node("Where", which, *(cast(x, ONE.dtype) for x in cases[::-1])), eqn.dtype)
    return Node("Where", which, *cases[::-1])


def _broadcast(eqn: Equation, x: Value) -> Value:
    kept = dict(zip(eqn.params["broadcast_dimensions"], eqn.shapes[0], strict=True))
    aligned = [kept.get(axis, 1) for axis in range(len(eqn.shape))]
    grown = [1 if old == new else new for old, new in zip(aligned, eqn.shape, strict=True)]
    x = x if len(kept) == len(aligned) else reshape(x, aligned)
    return x if aligned == list(eqn.shape) else Node("Expand", x, sizes(grown))


def _iota(eqn: Equation) -> Value:
    axis = eqn.params["dimension"]
    require(is_static([eqn.shape[axis]]), "along the batch")
    steps = np.arange(eqn.shape[axis], dtype=eqn.dtype)
    return Node("Expand", steps.reshape(-1, *[1] * len(eqn.shape[axis + 1 :])), sizes(eqn.shape))


def _reshape(eqn: Equation, x: Value) -> Value:
    order = eqn.params.get("dimensions")
    return reshape(transpose(x, order) if order else x, eqn.shape)


def _concatenate(eqn: Equation, *xs: Value) -> Value:
    filled = [x for x, shape in zip(xs, eqn.shapes, strict=True) if 0 not in shape]
    return Node("Concat", *filled, axis=eqn.params["dimension"])


def _stack(eqn: Equation, *xs: Value) -> Value:
    axis = eqn.params["axis"]
    return Node("Concat", *(Node("Unsqueeze", x, [axis]) for x in xs), axis=axis)


def _unstack(eqn: Equation, x: Value) -> list[Value]:
    axis = eqn.params["axis"]
    return [Node("Gather", x, np.array(i), axis=axis) for i in range(eqn.shapes[0][axis])]


def _cut(x: Value, axis: int, start: int, stop: int, step: int = 1) -> Value:
    require(is_static([start, stop]), "along the batch")
    return Node("Slice", x, [start], [stop], [axis], [step])


def _slice(eqn: Equation, x: Value) -> Value:
    starts, stops = eqn.params["start_indices"], eqn.params["limit_indices"]
    steps = eqn.params["strides"] or [1] * len(starts)
    for axis in _shortened(eqn.shapes[0], eqn.shape):
        x = _cut(x, axis, starts[axis], stops[axis], steps[axis])
    return x


def _dynamic_slice(eqn: Equation, x: Value, *starts: Value) -> Value:
    for axis in _shortened(eqn.shapes[0], eqn.shape):
        start = np.clip(_fixed(starts[axis]), 0, eqn.shapes[0][axis] - eqn.shape[axis]).item()
        x = _cut(x, axis, start, start + eqn.shape[axis])
    return x


def _split(eqn: Equation, x: Value) -> list[Value]:
    ends = itertools.accumulate(eqn.params["sizes"], initial=0)
    return [_cut(x, eqn.params["axis"], *bounds) for bounds in itertools.pairwise(ends)]


def _rev(eqn: Equation, x: Value) -> Value:
    for axis in eqn.params["dimensions"]:
        x = _cut(x, axis, -1, np.iinfo(np.int64).min, -1)
    return x


def _gather(eqn: Equation, x: Value, indices: Value) -> Value:
    """Merges the axes that a window spans in part, and lists each window's places along them."""
    shape, window, dims = eqn.shapes[0], eqn.params["slice_sizes"], eqn.params["dimension_numbers"]
    count, indices = eqn.shapes[1][:-1], _fixed(indices)
    require(not dims.operand_batching_dims, "with batched indices")
    starts = dict(zip(dims.start_index_map, indices.reshape(math.prod(count), -1).T, strict=True))
    partial = _shortened(shape, window)
    whole = _others(shape, partial)
    places = np.zeros((math.prod(count), *(window[axis] for axis in partial)), np.int64)
    for axis, offsets in zip(partial, np.indices(places.shape)[1:], strict=True):
        asked = np.reshape(starts.get(axis, 0), (-1, *[1] * len(partial)))
        start = asked.clip(0, shape[axis] - window[axis])
        fills = eqn.params["mode"] == lax.GatherScatterMode.FILL_OR_DROP
        require(not fills or (start == asked).all(), "with indices out of bounds")
        places = places * shape[axis] + start + offsets

    x = Node("Gather", regroup(x, shape, [partial, *zip(whole)]), places, axis=0)
    x = transpose(x, [0, *1 + np.argsort(partial + whole)])
    x = reshape(x, [*count, *(window[axis] for axis in _others(shape, dims.collapsed_slice_dims))])
    return transpose(x, np.argsort([*_others(eqn.shape, dims.offset_dims), *dims.offset_dims]))


def _padded(x: Value, shape: Shape, fill: Value, widths: Sequence[Sequence[int]]) -> Value:
    """As `lax.pad`, with the widths (before, after, between) for each axis."""
    before, after, between = zip(*widths, strict=True)
    require(is_static(before + after), "by a width that depends on the batch")
    for axis in np.flatnonzero(between).tolist():
        require(is_static([shape[axis]]), "along the batch")
        places = np.full((shape[axis] - 1) * (between[axis] + 1) + 1, shape[axis])
        places[:: between[axis] + 1] = range(shape[axis])
        one_more = [0] * len(shape) + [int(a == axis) for a in range(len(shape))]
        x = Node("Gather", Node("Pad", x, one_more, fill), places, axis=axis)
    return Node("Pad", x, before + after, fill) if any(before + after) else x


def _pad(eqn: Equation, x: Value, fill: Value) -> Value:
    # ONNX Runtime 1.17 merges zeros into a MaxPool's own padding, which is -∞. It leaves -0 alone.
    fill = np.array(-0.0, eqn.dtype) if _is_zero(fill) else fill
    return _padded(x, eqn.shapes[0], fill, eqn.params["padding_config"])


def _dot(eqn: Equation, x: Value, y: Value) -> Value:
    (x_summed, y_summed), (x_batch, y_batch) = eqn.params["dimension_numbers"]
    rows = _others(eqn.shapes[0], [*x_batch, *x_summed])
    columns = _others(eqn.shapes[1], [*y_batch, *y_summed])
    x = regroup(x, eqn.shapes[0], [*zip(x_batch), rows, x_summed])
    y = regroup(y, eqn.shapes[1], [*zip(y_batch), y_summed, columns])
    product = Node("MatMul", x, y)
    return product if len(rows) == len(columns) == 1 else reshape(product, eqn.shape)


def _conv(eqn: Equation, x: Value, kernel: Value) -> Value:
    p = eqn.params
    require(p["batch_group_count"] == 1, "with groups of the batch")
    x_axes, kernel_axes, out_axes = p["dimension_numbers"]
    # Conv can neither crop its input nor spread it, as a transposed convolution asks.
    padding = np.array(p["padding"]).reshape(-1, 2)
    widths = np.column_stack([padding.clip(max=0), np.subtract(p["lhs_dilation"], 1)]).tolist()
    shape = [eqn.shapes[0][axis] for axis in x_axes]
    y = Node(
        "Conv",
        _padded(transpose(x, x_axes), shape, ZERO, [(0, 0, 0), (0, 0, 0), *widths]),
        transpose(kernel, kernel_axes),
        strides=p["window_strides"],
        pads=padding.clip(min=0).T.ravel().tolist(),
        dilations=p["rhs_dilation"],
        group=p["feature_group_count"],
    )
    return transpose(y, np.argsort(out_axes))


def _pool(eqn: Equation, x: Value, operator: str, **attributes: Any) -> Value:
    p, shape = eqn.params, eqn.shapes[0]
    window, strides, padding = p["window_dimensions"], p["window_strides"], p["padding"]
    require(eqn.dtype == np.float32, f"on {eqn.dtype}")
    require({*p["base_dilation"], *p["window_dilation"]} == {1}, "with dilation")
    idle = [a for a in range(len(shape)) if (window[a], strides[a], *padding[a]) == (1, 1, 0, 0)]
    pooled = _others(shape, idle)
    if not pooled:
        return x
    require(len(pooled) <= 3 and is_static(window), "over the batch, or more than three axes")
    within = all(0 <= width < window[axis] for axis in pooled for width in padding[axis])
    require(within, "with padding that is negative, or as wide as the window")
    y: Value = Node(
        operator,
        regroup(x, shape, [idle[:1], idle[1:], *zip(pooled)]),
        kernel_shape=[window[axis] for axis in pooled],
        strides=[strides[axis] for axis in pooled],
        pads=[padding[axis][side] for side in (0, 1) for axis in pooled],
        **attributes,
    )
    y = y if len(idle) == 2 else reshape(y, [eqn.shape[axis] for axis in idle + pooled])
    return transpose(y, np.argsort(idle + pooled))


def _sum_pool(eqn: Equation, x: Value) -> Value:
    mean = _pool(eqn, x, "AveragePool", count_include_pad=1)
    return Node("Mul", mean, np.array(math.prod(eqn.params["window_dimensions"]), np.float32))


def _others(shape: Shape, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(len(shape)) if axis not in axes]


def _shortened(shape: Shape, part: Shape) -> list[int]:
    axes = [axis for axis, size in enumerate(shape) if size != part[axis]]
    require(is_static([shape[axis] for axis in axes]), "along the batch")
    return axes


def _is_zero(x: Value) -> bool:
    return isinstance(x, np.ndarray) and x.shape == () and x.item() == 0


def _fixed(indices: Value) -> np.ndarray:
    if isinstance(indices, Node):
        raise Unsupported("with indices that depend on the images")
    return indices


RULES: dict[str, Rule] = {
    # Of each element.
    **{name: _plain(name.title()) for name in ("add", "mul", "div", "min", "neg", "abs", "sign")},
    **{name: _plain(name.title()) for name in ("exp", "log", "sqrt", "erf", "tanh", "sin", "cos")},
    **{name: _plain(name.title()) for name in ("pow", "floor", "ceil")},
    **{name: _logical(name.title()) for name in ("and", "or", "xor", "not")},
    **{name: lambda eqn, x: x for name in ("copy", "name", "stop_gradient")},
    "add_any": _plain("Add"),
    "sub": _sub,
    "max": _max,
    "rem": _plain("Mod", fmod=1),
    "round": _round,
    "clamp": lambda eqn, low, x, high: Node("Min", Node("Max", x, low), high),
    "square": lambda eqn, x: Node("Mul", x, x),
    "integer_pow": _integer_pow,
    "rsqrt": lambda eqn, x: Node("Reciprocal", Node("Sqrt", x)),
    "logistic": _plain("Sigmoid"),
    "log1p": lambda eqn, x: Node("Log", Node("Add", x, ONE)),
    "expm1": lambda eqn, x: Node("Sub", Node("Exp", x), ONE),
    "erfc": lambda eqn, x: Node("Sub", ONE, Node("Erf", x)),
    "eq": _plain("Equal"),
    "ne": lambda eqn, x, y: Node("Not", Node("Equal", x, y)),
    "lt": _plain("Less"),
    "le": _plain("LessOrEqual"),
    "gt": _plain("Greater"),
    "ge": _plain("GreaterOrEqual"),
    "is_finite": lambda eqn, x: Node("Less", Node("Abs", x), INFINITY),
    "select_n": _select,
    "convert_element_type": lambda eqn, x: cast(x, eqn.dtype),
    # Shapes and places.
    "dim_as_value": lambda eqn: cast(reshape(sizes([eqn.params["dim"]]), ()), eqn.dtype),
    "iota": _iota,
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": lambda eqn, x: reshape(x, eqn.shape),
    "transpose": lambda eqn, x: transpose(x, eqn.params["permutation"]),
    "tile": lambda eqn, x: Node("Tile", x, sizes(eqn.params["reps"])),
    "concatenate": _concatenate,
    "stack": _stack,
    "unstack": _unstack,
    "split": _split,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "rev": _rev,
    "gather": _gather,
    "pad": _pad,
    # Reductions.
    **{
        f"reduce_{name}": _reduce(f"Reduce{name.title()}") for name in ("sum", "prod", "max", "min")
    },
    "argmax": _arg("ArgMax"),
    "argmin": _arg("ArgMin"),
    "cumsum": lambda eqn, x: Node(
        "CumSum", x, np.array(eqn.params["axis"]), reverse=int(eqn.params["reverse"])
    ),
    "dot_general": _dot,
    "conv_general_dilated": _conv,
    "reduce_window_sum": _sum_pool,
    "reduce_window_max": lambda eqn, x: _pool(eqn, x, "MaxPool"),
    "reduce_window_min": lambda eqn, x: Node("Neg", _pool(eqn, Node("Neg", x), "MaxPool")),
}
