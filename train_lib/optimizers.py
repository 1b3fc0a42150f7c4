"""The optimisers that a config can name. A user's own factory gets the same arguments.

learning_rate: A schedule.
weight_decay, momentum: The fields of those names.
mask: From the parameters to whether each decays.
matrices: From the parameters to whether each is the kernel of a convolution or hidden layer.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import optax

Mask = Callable[[Any], Any]
Optimizer: TypeAlias = optax.GradientTransformation


def sgd(learning_rate: Any, weight_decay: float, momentum: float, mask: Mask) -> Optimizer:
    """PyTorch's SGD, with Nesterov momentum. The decay is added to the gradient."""
    return optax.chain(
        optax.add_decayed_weights(weight_decay, mask),
        optax.sgd(learning_rate, momentum, nesterov=True),
    )


def adamw(
    learning_rate: Any, weight_decay: float, momentum: float, mask: Mask, *, b2: float = 0.999
) -> Optimizer:
    """Adam with decoupled decay. `momentum` is its first β."""
    if not 0 <= b2 < 1:
        raise ValueError(f"b2 must be from 0 to below 1; got {b2}")
    return optax.adamw(learning_rate, momentum, b2, weight_decay=weight_decay, mask=mask)


def muon(
    learning_rate: Any, weight_decay: float, momentum: float, mask: Mask, matrices: Mask
) -> Optimizer:
    """Orthogonalises each kernel's update, as a matrix with a column a filter. Adam elsewhere.

    `optax.contrib.muon` would also scale by shape, and decay the biases along with the head.
    """

    def as_matrix(kernel: jax.Array) -> optax.contrib.MuonDimensionNumbers:
        *inputs, outputs = range(kernel.ndim)
        return optax.contrib.MuonDimensionNumbers(tuple(inputs), outputs)

    orthogonalise = optax.contrib.scale_by_muon(
        ns_steps=3,
        beta=momentum,
        weight_dimension_numbers=lambda kernels: jax.tree.map(as_matrix, kernels),
    )
    scale = optax.partition(
        {"muon": orthogonalise, "adam": optax.scale_by_adam(momentum, 0.99, nesterov=True)},
        lambda params: jax.tree.map(lambda yes: "muon" if yes else "adam", matrices(params)),
    )
    return optax.chain(
        scale,
        optax.add_decayed_weights(weight_decay, mask),
        optax.scale_by_learning_rate(learning_rate),
    )


OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {"sgd": sgd, "muon": muon, "adamw": adamw}
