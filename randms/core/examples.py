"""What a mixer works on: a pair of examples."""

from typing import Any, NamedTuple

import jax
from jax import Array

from randms.core.pixels import is_float

Draw = Any  # A pytree of arrays.

# A pair's images are always floats. Unless this is set they were uint8, and a transform that comes
# among the mixers takes them so.
full_precision = jax.make_user_context(False)


class Example(NamedTuple):
    image: Array  # float32 in [0, 1], HWC.
    label: Array  # A float32 probability vector.


class Pair(NamedTuple):
    own: Example
    other: Example


def check_pair(pair: Pair) -> None:
    if not isinstance(pair, Pair):
        raise TypeError(f"A mixer takes and returns a Pair, not a {type(pair).__name__}.")
    for image, _ in pair:
        if not is_float(image):
            raise TypeError(f"A Pair's images must be floats in [0, 1], not {image.dtype}.")
