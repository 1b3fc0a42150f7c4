"""Transforms that draw ops from a table."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from randms import ops
from randms.core.augmentation import Draw, Transform
from randms.core.control import fold, is_vectorized, switch
from randms.core.options import require
from randms.core.pixels import Shape
from randms.core.sampling import below


class Op(NamedTuple):
    """A row of an op table. The op is `apply(image, prepare(value, image.shape))`.

    Rows with the same `apply` share one branch, so that five geometric ops cost one warp.
    """

    apply: Callable[[Array, Any], Array]
    value: Callable[[Array, Shape], Array] | None = None  # From a level; None if it takes none.
    prepare: Callable[[Array, Shape], Any] = lambda value, shape: value


Table = Mapping[str, Op]


def fixed(op: Callable[[Array], Array]) -> Op:
    """The row of an op that takes no value."""
    return Op(lambda image, value: op(image))


def between(low: float, high: float) -> Callable[[Array, Shape], Array]:
    return lambda level, shape: low + (high - low) * level


def random_ops(
    table: Table, *, n: int, levels: Callable[[Array, Shape], Array] = jax.random.uniform
) -> Transform:
    """Applies `n` rows of `table`, drawn with replacement, at levels drawn by `levels`.

    The draw is `{"op": n row numbers, "value": n values in the ops' own units}`.
    """
    require(isinstance(n, int) and n >= 1, f"n must be a whole number, 1 or more; got {n!r}")
    names, rows = list(table), list(table.values())

    def draw(key: Array, shape: Shape) -> Draw:
        op_key, level_key = jax.random.split(key)
        index = below(jax.random.uniform(op_key, (n,), jnp.float32), len(rows))
        level = levels(level_key, (n,))
        values = [op.value(level, shape) if op.value else jnp.zeros(n) for op in rows]
        return {"op": index, "value": lax.select_n(index, *map(jnp.float32, values))}

    def apply(draw: Draw, image: Array) -> Array:
        return fold(lambda op, x: apply_row(rows, op["op"], op["value"], x), draw, image)

    def describe(draw: Draw) -> str:
        drawn = zip(draw["op"], draw["value"], strict=True)
        return ", ".join(f"{names[i]} {v:.3g}" if rows[i].value else names[i] for i, v in drawn)

    return Transform(draw, apply, describe)


def apply_row(rows: Sequence[Op], index: Array, value: Array, image: Array) -> Array:
    """Applies `rows[index]`, where `index` may be traced."""
    shared = list(dict.fromkeys(op.apply for op in rows))
    branch_of = [shared.index(op.apply) for op in rows]

    def argument(branch: int) -> Array:
        members = [i for i in range(len(rows)) if branch_of[i] == branch]
        chosen, *others = (rows[i].prepare(value, image.shape) for i in members)
        for i, other in zip(members[1:], others, strict=True):
            chosen = jnp.where(index == i, other, chosen)
        return chosen

    # Prepared outside the branches, where XLA cannot fuse a sine into the loop over pixels.
    branches: list[Callable[[], Array]]
    branches = [functools.partial(apply, image, argument(b)) for b, apply in enumerate(shared)]
    if not is_vectorized():
        # Never taken. On a CPU, jax 0.12 compiles a loop of these branches into one kernel with no
        # vector instructions, four times slower, unless the loop holds a library call like a sort.
        branches.append(lambda: jnp.full_like(image, jnp.sort(jnp.stack([index, -index]))[0]))
    return switch(jnp.array(branch_of)[index], branches)


def without(table: Table, exclude: Collection[str]) -> Table:
    """`table` less the named ops, which may be any of its own or of the 14."""
    require(not isinstance(exclude, str), f"exclude must be a list of names; got {exclude!r}")
    known = [*dict.fromkeys([*ops.__all__, *table])]
    for name in exclude:
        require(name in known, f"cannot exclude {name!r}; the ops are {', '.join(known)}")
    kept = {name: op for name, op in table.items() if name not in exclude}
    require(kept, "exclude leaves no op to draw")
    return kept
