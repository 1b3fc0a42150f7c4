"""AutoAugment (arXiv 1805.09501): three policies that a search found, on torchvision's scale."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
from jax import Array

from randms import ops
from randms.core.augmentation import Transform
from randms.core.examples import Draw
from randms.core.options import require
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.core.sampling import below
from randms.transforms.autoaugment_policies import POLICIES, read_policy
from randms.transforms.op_tables import drawn_ops, fixed, suits, values, without
from randms.transforms.randaugment import magnitudes

OPS = {**magnitudes(top=9), "invert": fixed(ops.invert)}


@factory
def autoaugment(*, policy: str = "imagenet", exclude: Collection[str] = ()) -> Transform:
    """One of a policy's 25 pairs of ops, each op with its own chance and magnitude.

    Args:
      policy: The data that it was found on: "imagenet", "cifar10" or "svhn".
      exclude: Ops to skip.
    """
    require(policy in POLICIES, f"policy must be one of {', '.join(POLICIES)}; got {policy!r}")
    pairs, kept, names = read_policy(policy), without(OPS, exclude), list(OPS)

    def draw(key: Array, shape: Shape) -> Draw:
        def numbers(name: str, chance: float, magnitude: int) -> tuple[int, float, int]:
            used = name in kept and suits(OPS[name], shape)
            return names.index(name if used else "identity"), chance, magnitude

        u = jax.random.uniform(key, (5,), jnp.float32)
        table = jnp.array([[numbers(*step) for step in pair] for pair in pairs], jnp.float32)
        op, chance, magnitude = table[below(u[0], len(pairs))].T
        index = jnp.where(u[1:3] < chance, op, names.index("identity")).astype(jnp.int32)
        level = jnp.where(u[3:] < 0.5, -magnitude, magnitude)
        return {"op": index, "value": values(OPS, index, level, shape)}

    return drawn_ops(OPS, draw)
