"""Transforms that draw ops from a table."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from randms import ops
from randms.core.augmentation import Transform, unmoved
from randms.core.control import fold, is_vectorized, switch
from randms.core.examples import Draw
from randms.core.options import check_count, require
from randms.core.pixels import Shape, is_grey_or_rgb
from randms.core.sampling import below
from randms.ops import affine
from randms.ops.resampling import bilinear_warp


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


STILL = Op(lambda x, value: x)


def between(low: float | Array, high: float | Array) -> Callable[[Array, Shape], Array]:
    return lambda level, shape: low + (high - low) * level


def suits(op: Op, shape: Shape) -> bool:
    """Whether images of this shape can take the op. Those that they cannot are never drawn."""
    return op.apply is not ops.color or is_grey_or_rgb(shape)


def pick(rows: Sequence[Op], uniform: Array, shape: Shape) -> Array:
    """The numbers of uniformly random rows, among those that suit the images."""
    suited = [i for i, op in enumerate(rows) if suits(op, shape)]
    require(suited, f"no op is left that takes images of {shape[-1]} channels")
    index = below(uniform, len(suited))
    return index if len(suited) == len(rows) else jnp.array(suited)[index]


def values(table: Table, index: Array, level: Array, shape: Shape) -> Array:
    """The values of the rows at `index` for these levels, in the ops' own units."""
    every = [op.value(level, shape) if op.value else jnp.zeros(len(index)) for op in table.values()]
    return lax.select_n(index, *map(jnp.float32, every))


def random_ops(
    table: Table, *, n: int, levels: Callable[[Array, Shape], Array] = jax.random.uniform
) -> Transform:
    """Applies `n` rows of `table`, drawn with replacement, at levels drawn by `levels`."""
    check_count(1, n=n)

    def draw(key: Array, shape: Shape) -> Draw:
        op_key, level_key = jax.random.split(key)
        index = pick([*table.values()], jax.random.uniform(op_key, (n,), jnp.float32), shape)
        return {"op": index, "value": values(table, index, levels(level_key, (n,)), shape)}

    return drawn_ops(table, draw)


def drawn_ops(table: Table, draw: Callable[[Array, Shape], Draw]) -> Transform:
    """Applies rows of `table` in turn. The draw is `{"op": row numbers, "value": their values}`."""
    names, rows = list(table), list(table.values())
    warps = [op if op.apply in (affine.warp, bilinear_warp) else STILL for op in rows]

    def in_turn(rows: Sequence[Op], draw: Draw, image: Array) -> Array:
        return fold(lambda op, x: apply_row(rows, op["op"], op["value"], x), draw, image)

    def describe(draw: Draw) -> str:
        drawn = zip(draw["op"], draw["value"], strict=True)
        return ", ".join(f"{names[i]} {v:.3g}" if rows[i].value else names[i] for i, v in drawn)

    move = unmoved if set(warps) == {STILL} else functools.partial(in_turn, warps)
    return Transform(draw, functools.partial(in_turn, rows), describe, move=move, floats=True)


def apply_row(rows: Sequence[Op], index: Array, value: Array, image: Array) -> Array:
    """Applies `rows[index]`, where `index` may be traced."""
    rows = [op if suits(op, image.shape) else STILL for op in rows]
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
    """`table` less the named ops, which may be any of its own or of `randms.ops`."""
    require(not isinstance(exclude, str), f"exclude must be a list of names; got {exclude!r}")
    known = [*dict.fromkeys([*ops.__all__, *table])]
    for name in exclude:
        require(name in known, f"cannot exclude {name!r}; the ops are {', '.join(known)}")
    if "solarize" in exclude:  # Inverting is solarizing at 0, and harms the same labels.
        exclude = [*exclude, "invert"]
    kept = {name: op for name, op in table.items() if name not in exclude}
    require(kept, "exclude leaves no op to draw")
    return kept
