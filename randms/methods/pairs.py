"""What the methods that pair examples share."""

from collections.abc import Callable
from typing import Any

from jax import Array

from randms import sharding
from randms.core.augmentation import Draws, Mixer, Scope, describe_fields
from randms.core.examples import Draw
from randms.core.method import Network
from randms.core.pixels import Shape


def pairing(draw: Callable[[Array, Shape], Draw], *, name: str, per_step: bool) -> Mixer:
    """A mixer that only draws: its `draw_batch` gives partners and parameters on any devices."""
    return Mixer(
        draw,
        lambda drawn, pair: pair,
        lambda drawn: f"{name} {describe_fields(drawn)}",
        Scope.STEP if per_step else Scope.EXAMPLE,
    )


def of_partners(batch: Any, draws: Draws, network: Network) -> Any:
    """For each of this device's examples, its partner's row of `batch`."""
    assert draws.partner is not None, "Only a mixer draws partners."
    return sharding.take(batch, draws.partner, network.axis_name)


def interpolate(own: Array, other: Array, lam: Array) -> Array:
    """λ·own + (1 − λ)·other, in `own`'s dtype. The axes of `lam` are the leading ones."""
    lam = lam.reshape(lam.shape + (1,) * (own.ndim - lam.ndim))
    return (lam * own + (1 - lam) * other).astype(own.dtype)
