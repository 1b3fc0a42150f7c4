"""Control flow for code that is written for one example, in the way that suits the platform.

A CPU loops over the examples, and each runs only the branches that it drew, which is more than ten
times faster there. An accelerator takes all examples at once, runs every branch, and selects.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from randms import sharding

T = TypeVar("T")

# For `x.at[places]`, where no place needs checking.
IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}

# Which of the two ways is being traced, if either. JAX's caches tell them apart.
_vectorized = jax.make_user_context(None)
_platform = jax.make_user_context(None)


def only_for(platform: str) -> Any:
    """A context for code that will run on no other platform. It is traced in half the time."""
    return _platform(platform)


def over_examples(function: Callable[..., Any], *batch: Any, vectorize: bool | None = None) -> Any:
    """Maps `function` over the leading axis. `vectorize` forces one way, also on calls within."""

    def one_by_one(*batch: Any) -> Any:
        with _vectorized(False):
            return lax.map(lambda example: function(*example), batch)

    def all_at_once(*batch: Any) -> Any:
        with _vectorized(True):
            return jax.vmap(function)(*batch)

    batch = sharding.vary_alike(batch)
    vectorize = _vectorized.value if vectorize is None else vectorize
    if vectorize is None and _platform.value:
        vectorize = _platform.value != "cpu"
    if vectorize is None:
        return lax.platform_dependent(*batch, cpu=one_by_one, default=all_at_once)
    return (all_at_once if vectorize else one_by_one)(*batch)


def is_vectorized() -> bool:
    return bool(_vectorized.value)


def switch(index: Array, branches: Sequence[Callable[..., T]], *operands: Any) -> T:
    """`lax.switch`, whose `vmap` fails the checks of `shard_map` if a branch holds a constant."""
    if not is_vectorized():
        return lax.switch(index, branches, *operands)
    index = jnp.clip(index, 0, len(branches) - 1)
    results = [branch(*operands) for branch in branches]
    return jax.tree.map(lambda *cases: lax.select_n(index, *cases), *results)


def when(condition: Array, function: Callable[[T], T], x: T) -> T:
    """`function(x)` if the condition holds, and otherwise `x`."""
    return switch(jnp.int32(condition), [lambda x: x, function], x)


def stored(x: Array) -> Array:
    """`x`, which a CPU works out before what follows, since fused the two would not vectorise."""
    return x if is_vectorized() else lax.optimization_barrier(x)


def repeat(step: Callable[[Any, T], T], count: int, x: T) -> T:
    """`x = step(i, x)` for each i below `count`, where a step is small.

    It is unrolled for an accelerator, where a loop's counter and copies are launches of their own.
    """
    return lax.fori_loop(0, count, step, x, unroll=is_vectorized())


def fold(step: Callable[[Any, T], T], rows: Any, x: T) -> T:
    """`x = step(row, x)` for each of `rows`, in a loop so that `step` is compiled once."""
    return lax.scan(lambda x, row: (step(row, x), None), x, rows)[0]
