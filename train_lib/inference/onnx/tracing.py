"""Walks a traced program: inlines its calls, folds its constants, and translates the rest."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax import Array
from jax.extend import core

from randms.train_lib.errors import UsageError
from randms.train_lib.inference.onnx import graph
from randms.train_lib.inference.onnx.graph import Node, Value, is_static, require, stored_dtype
from randms.train_lib.inference.onnx.primitives import RULES, Equation

# Primitives that only run a program, and the parameter that holds it.
CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}

# A refusal travels as a value, so that it counts only if the logits depend on it.
Known = Value | Array | UsageError


def to_onnx(
    function: Callable[[Array], Any], image_shape: Sequence[int], names: Sequence[str] = ("logits",)
) -> onnx.ModelProto:
    """The ONNX model of `function`, from a batch of uint8 "images" of any size to these outputs.

    The model computes in float32. A network in bfloat16 keeps its rounded weights, but its
    activations are no longer rounded.

    Raises:
      UsageError: If the logits depend on a primitive, or a form of one, that has no translation.
    """
    images = jax.ShapeDtypeStruct((graph.BATCH, *image_shape), jnp.uint8)
    try:
        program = jax.make_jaxpr(function)(images)
    except (core.InconclusiveDimensionOperation, TypeError) as error:
        message = f"Cannot export to ONNX: the network must take any batch size. {error}"
        raise UsageError(message) from error
    results = _run(program, [graph.IMAGES])
    for refusal in (x for x in results if isinstance(x, UsageError)):
        raise refusal
    values = (_value(x) for x in results if not isinstance(x, UsageError))
    outputs = zip(values, program.out_avals, strict=True)
    return graph.build(dict(zip(names, outputs, strict=True)), image_shape)


def _run(program: Any, operands: Sequence[Known]) -> list[Known]:
    """The results of a jaxpr, open or closed."""
    jaxpr, consts = getattr(program, "jaxpr", program), getattr(program, "consts", ())
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*consts, *operands], strict=True))

    def read(atom: Any) -> Known:
        x = atom.val if isinstance(atom, core.Literal) else known[atom]
        return x if isinstance(x, Node | Array | UsageError) else np.asarray(x, atom.aval.dtype)

    for eqn in jaxpr.eqns:
        try:
            results = _apply(eqn, [*map(read, eqn.invars)]) if eqn.outvars else []
        except graph.Unsupported as form:
            what = f"{eqn.primitive.name!r} {form}".rstrip()
            refusal = UsageError(f"Cannot export to ONNX: the JAX primitive {what} is unsupported.")
            results = [refusal] * len(eqn.outvars)
        known.update(zip(eqn.outvars, results, strict=True))
    return [*map(read, jaxpr.outvars)]


def _apply(eqn: Any, operands: list[Any]) -> list[Known]:
    name, results = eqn.primitive.name, [var.aval for var in eqn.outvars]
    if name in CALLS:
        return _run(eqn.params[CALLS[name]], operands)
    if name == "scan":
        return _run(_unroll(eqn), operands)
    if all(0 in x.shape for x in results):  # As `jnp.pad` cuts from an axis that it leaves alone.
        return [np.empty([n if is_static([n]) else 0 for n in x.shape], x.dtype) for x in results]
    if refusals := [x for x in operands if isinstance(x, UsageError)]:
        return [refusals[0]] * len(results)

    varies = name == "dim_as_value" or any(isinstance(x, Node) for x in operands)
    if not varies and all(is_static(x.shape) for x in results):
        outputs = eqn.primitive.bind(*operands, **eqn.params)
    else:
        require(name in RULES, "")
        shapes, dtype = [x.aval.shape for x in eqn.invars], stored_dtype(results[0].dtype)
        equation = Equation(eqn.params, shapes, results[0].shape, dtype)
        outputs = RULES[name](equation, *map(_value, operands))
    return outputs if eqn.primitive.multiple_results else [outputs]


def _value(x: Value | Array) -> Value:
    return x if isinstance(x, Node) else np.asarray(x, stored_dtype(x.dtype))


def _unroll(scan: Any) -> Any:
    """The jaxpr of a scan's steps, one after another."""
    body, length = scan.params["jaxpr"], scan.params["length"]
    require(is_static([length]), "over the batch")
    order = slice(None, None, -1 if scan.params["reverse"] else 1)

    # The scanned operands and results have one more axis than the body's, in every version of JAX.
    def unscanned(outer: Any, inner: Any) -> int:
        return sum(var.aval.ndim == aval.ndim for var, aval in zip(outer, inner, strict=True))

    carried = unscanned(scan.outvars, body.out_avals)
    first_scanned = unscanned(scan.invars, body.in_avals)

    def steps(*operands: Array) -> list[Array]:
        consts, xs = operands[: first_scanned - carried], operands[first_scanned:]
        carry, ys = operands[first_scanned - carried : first_scanned], []
        for i in range(length)[order]:
            outputs = core.jaxpr_as_fun(body)(*consts, *carry, *(x[i] for x in xs))
            carry = outputs[:carried]
            ys.append(outputs[carried:])
        return [*carry, *map(jnp.stack, zip(*ys[order], strict=True))]

    return jax.make_jaxpr(steps)(*(var.aval for var in scan.invars))
