"""What every public op checks of its image."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec

import jax.numpy as jnp
from jax import Array

from randms.core.pixels import check_images

P = ParamSpec("P")


def checked(
    function: Callable[Concatenate[Array, P], Array],
) -> Callable[Concatenate[Array, P], Array]:
    @functools.wraps(function)
    def op(x: Array, /, *args: P.args, **kwargs: P.kwargs) -> Array:
        check_images(x, "HWC")
        return function(jnp.asarray(x), *args, **kwargs)

    return op
