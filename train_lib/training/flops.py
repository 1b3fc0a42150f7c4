"""The arithmetic that a network does, counted from its program and so alike on every backend."""

import math
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp

from randms.train_lib.classifier import Classifier


def training_flops_per_image(classifier: Classifier) -> int:
    """Three forward passes, at two operations for each multiply-add of a convolution or product."""
    weights = classifier.layout.shapes
    image = jax.ShapeDtypeStruct((1, *classifier.shape), jnp.float32)
    return 3 * 2 * _multiply_adds(jax.make_jaxpr(classifier.logits)(weights, image).jaxpr)


def _multiply_adds(jaxpr: Any) -> int:
    total = 0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            per_output = kernel.size // kernel.shape[params["dimension_numbers"].rhs_spec[0]]
            total += equation.outvars[0].aval.size * per_output
        elif name == "dot_general":
            (contracted, _), _ = params["dimension_numbers"]
            per_output = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted)
            total += equation.outvars[0].aval.size * per_output
        inner = sum(map(_multiply_adds, jax.extend.core.jaxprs_in_params(params)))
        total += inner * (params["length"] if name == "scan" else 1)
    return total
