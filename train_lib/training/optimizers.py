"""Learning-rate schedules, the optimiser, and the average of the weights."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from randms.train_lib.config.settings import Train

# From the peak rate and the number of steps, a fall to 0.
FALLS = {
    "cosine": optax.cosine_decay_schedule,
    "linear": lambda peak, steps: optax.linear_schedule(peak, 0, steps),
}
# The rate is multiplied by a factor after each so many tenths of the run.
STAIRCASES = {"randmsaugment": (0.3, 1), "wemix": (0.1, 3)}


def schedule(train: Train) -> optax.Schedule:
    """The rate at each step, counted from 0. The warm-up takes the place of the first steps."""
    warmup = min(round(train.warmup * train.steps), train.steps - 1)
    if train.schedule in FALLS:
        fall = FALLS[train.schedule](train.learning_rate, train.steps - warmup)
        decay = optax.join_schedules([lambda step: train.learning_rate, fall], [warmup])
    else:
        factor, tenths = STAIRCASES[train.schedule]
        drops = jnp.array([-(-train.steps * i // 10) for i in range(tenths, 10, tenths)])

        def decay(step: Any) -> Array:
            return train.learning_rate * factor ** jnp.sum(step >= drops)

    return lambda step: decay(step) * jnp.minimum((step + 1) / (warmup + 1), 1)


def optimizer(train: Train) -> optax.GradientTransformation:
    """Biases and BatchNorm parameters do not decay.

    "sgd" is PyTorch's, with Nesterov momentum. With "muon" the decay is decoupled, as in AdamW.
    """
    decay = optax.add_decayed_weights(train.weight_decay, mask=_is_kernel)
    if train.optimizer == "sgd":
        return optax.chain(decay, optax.sgd(schedule(train), train.momentum, nesterov=True))
    return optax.chain(_muon(train.momentum), decay, optax.scale_by_learning_rate(schedule(train)))


def update_average(average: Any, weights: Any, step: Array, decay: float) -> Any:
    """An exponential average whose memory is at most about a tenth of the steps so far.

    So it never holds on to the initial weights, however short the run.
    """
    rate = jnp.maximum(1 - decay, 10 / (step + 10.0))
    return jax.tree.map(lambda a, w: (a + rate * (w - a)).astype(a.dtype), average, weights)


def _muon(momentum: float) -> optax.GradientTransformation:
    """Orthogonalises each convolution's update, as a matrix with a column a filter. Adam elsewhere.

    `optax.contrib.muon` would also scale by shape, and decay the biases along with the head.
    """
    matrix = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    muon = optax.contrib.scale_by_muon(
        ns_steps=3,
        beta=momentum,
        weight_dimension_numbers=lambda kernels: jax.tree.map(lambda _: matrix, kernels),
    )
    return optax.partition(
        {"muon": muon, "adam": optax.scale_by_adam(momentum, 0.99, nesterov=True)},
        lambda params: jax.tree.map(lambda x: "muon" if x.ndim == 4 else "adam", params),
    )


def _is_kernel(params: Any) -> Any:
    return jax.tree.map(lambda x: x.ndim > 1, params)
