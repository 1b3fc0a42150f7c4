"""Learning-rate schedules, the optimiser, and the average of the weights."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from randms.train_lib.config.settings import Train

# The rate is multiplied by a factor after each so many tenths of the run.
STAIRCASES = {"randmsaugment": (0.3, 1), "wemix": (0.1, 3)}


def schedule(train: Train) -> optax.Schedule:
    """The rate at each step, counted from 0. The warm-up takes the place of the first steps."""
    warmup = min(round(train.warmup * train.steps), train.steps - 1)
    if train.schedule == "cosine":
        cosine = optax.cosine_decay_schedule(train.learning_rate, train.steps - warmup)
        decay = optax.join_schedules([lambda step: train.learning_rate, cosine], [warmup])
    else:
        factor, tenths = STAIRCASES[train.schedule]
        drops = jnp.array([-(-train.steps * i // 10) for i in range(tenths, 10, tenths)])

        def decay(step: Any) -> Array:
            return train.learning_rate * factor ** jnp.sum(step >= drops)

    return lambda step: decay(step) * jnp.minimum((step + 1) / (warmup + 1), 1)


def optimizer(train: Train) -> optax.GradientTransformation:
    """PyTorch's SGD with Nesterov momentum. Biases and BatchNorm parameters do not decay."""
    return optax.chain(
        optax.add_decayed_weights(train.weight_decay, mask=_is_kernel),
        optax.sgd(schedule(train), train.momentum, nesterov=True),
    )


def update_average(average: Any, weights: Any, step: Array, decay: float) -> Any:
    """An exponential average whose memory is at most about a tenth of the steps so far.

    So it never holds on to the initial weights, however short the run.
    """
    rate = jnp.maximum(1 - decay, 10 / (step + 10.0))
    return jax.tree.map(lambda a, w: (a + rate * (w - a)).astype(a.dtype), average, weights)


def _is_kernel(params: Any) -> Any:
    return jax.tree.map(lambda x: x.ndim > 1, params)
