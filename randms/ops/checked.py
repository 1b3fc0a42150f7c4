"""What every public op checks of its image."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec

import jax.numpy as jnp
from jax import Array

from randms.core.inputs import require_within
from randms.core.pixels import check_layout, is_float, to_float

P = ParamSpec("P")


def checked(
    function: Callable[Concatenate[Array, P], Array],
) -> Callable[Concatenate[Array, P], Array]:
    @functools.wraps(function)
    def op(x: Array, /, *args: P.args, **kwargs: P.kwargs) -> Array:
        check_layout(x, "HWC")
        if is_float(x):
            require_within(x, 0, 1, f"For {function.__name__}, a float image's values")
            x = to_float(x)
        elif x.dtype != jnp.uint8:
            raise TypeError(f"{function.__name__} takes uint8 or floats in [0, 1], not {x.dtype}.")
        return function(jnp.asarray(x), *args, **kwargs)

    return op
