"""RandBlend: ops and interpolation, for as many images as the network has already learnt."""

from collections.abc import Collection
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from randms import sharding
from randms.core.augmentation import Augmentation
from randms.core.combinators import both_apart, chain, maybe
from randms.core.examples import Draw
from randms.core.method import Method, Network, Prediction, Variables, apply_draws, as_method
from randms.core.options import check_fraction
from randms.core.pickling import factory
from randms.core.pixels import to_float
from randms.mixers.mixup import mixup
from randms.transforms.preset_randaugment import preset_randaugment

MOST = 0.9  # Some images always stay clean, to measure the accuracy on.
MEMORY = 0.95  # Of that accuracy, from step to step.


@factory
def randblend(
    *, ops: float = 0.75, mix: float = 0.9, alpha: float = 1.0, exclude: Collection[str] = ()
) -> Method:
    """Gives each image of a pair its own Preset-RandAugment ops, and interpolates them, `paced`.

    Args:
      ops: The chance that an image of an augmented pair gets ops.
      mix: The chance that an augmented pair is interpolated.
      alpha: λ is drawn from Beta(α, α).
      exclude: Ops never to use.
    """
    check_fraction(ops=ops, mix=mix)
    xform = maybe(preset_randaugment(exclude=exclude), ops)
    return paced(chain(both_apart(xform), maybe(mixup(alpha=alpha), mix)))


@factory
def paced(augment: Augmentation) -> Method:
    """Augments an example with a chance equal to the recent accuracy on those that it left clean.

    So a set that is soon memorised gets much augmentation, and one that is not gets little. The
    state is the running count of clean examples that were right, and that of all clean examples.
    """

    def init(*_: Any) -> Variables:
        return Variables(state=jnp.array([0, 1], jnp.float32))

    def predict(
        key: Array, network: Network, variables: Variables, images: Array, labels: Array
    ) -> Prediction:
        axis, size = network.axis_name, len(images)
        draw_key, coin_key = jax.random.split(key)
        draws = augment.draw_batch(draw_key, images.shape, axis_name=axis)
        changed, targets = apply_draws(augment, draws, images, labels, axis)

        right, seen = variables.state
        chance = jnp.minimum(right / jnp.maximum(seen, 1e-6), MOST)
        coins = jax.random.uniform(coin_key, (size * sharding.device_count(axis),), jnp.float32)
        used = coins[sharding.slots(size, axis)] < chance
        shown = jnp.where(used[:, None, None, None], changed, to_float(images))
        logits = network.train(shown).logits

        # Each of an ensemble's members counts for itself.
        guesses = logits.reshape(size, -1, logits.shape[-1]).argmax(-1)
        hits = (guesses == labels.argmax(-1)[:, None]).mean(1, dtype=jnp.float32)
        counted = jnp.where(used, 0, labels.sum(-1, dtype=jnp.float32))  # 0 if it has no label.
        counts = jnp.stack([(counted * hits).mean(), counted.mean()])
        state = MEMORY * variables.state + sharding.mean(counts, axis)
        targets = jnp.where(used[:, None], targets, labels)
        return Prediction(logits, targets, state=state, draws={"used": used, "augment": draws})

    def describe(draw: Draw) -> str:
        return as_method(augment).describe(draw["augment"]) if draw["used"] else ""

    def typical(variables: Variables) -> Variables:
        return Variables(state=jnp.array([MOST, 1], jnp.float32))

    return Method(predict, init, describe=describe, typical=typical)
