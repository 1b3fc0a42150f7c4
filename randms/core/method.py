"""Methods: augmentations that may use the network, have weights, or keep state.

A training step knows only this interface. `as_method` lifts every model-free augmentation to it.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from jax import Array

from randms.core.augmentation import Augmentation, Draws, describe_fields
from randms.core.examples import Draw
from randms.core.inputs import Range, from_range, read_labels, read_num_classes, read_range
from randms.core.pickling import Rebuildable, factory
from randms.core.pixels import is_float

Tap = Callable[[str, Array], Array]
"""`(site, activations) -> activations`, called at "stem", "stage1", "stage2", … and "pooled"."""


class Forward(NamedTuple):
    logits: Array  # float32. From an ensemble's `train`, (batch, members, classes).
    activations: Mapping[str, Array]  # By site, in the network's order, after the tap.


class Network(Protocol):
    """The network as a method sees it during one step. Images are float32 in [0, 1]."""

    axis_name: str | None  # The axis over which the batch is split; see `randms.sharding`.

    @property
    def params(self) -> Any:
        """The network's own weights."""

    def train(self, images: Array, *, tap: Tap | None = None) -> Forward:
        """The step's training pass, which updates BatchNorm. A method calls it exactly once."""

    def probe(
        self, images: Array, *, params: Any = None, train: bool = False, tap: Tap | None = None
    ) -> Forward:
        """A pass that leaves no trace, and sends no gradient to the network's own weights.

        `params` stand in for those weights. With `train`, BatchNorm uses the batch's statistics.
        """


class Variables(NamedTuple):
    """What a method keeps. Both are checkpointed, and must be the same on every device."""

    params: Any = None  # Trained with the network, by the same optimiser.
    state: Any = None


class Prediction(NamedTuple):
    """The objective scores `logits` against `targets`, and adds `loss`."""

    logits: Array
    targets: Array
    loss: Array | float = 0.0  # The mean over this device's examples.
    state: Any = None  # The method's next state; None keeps the present one.
    draws: Draw = None  # For previews: one row an example.
    metrics: dict[str, Array] | None = None  # Scalars to log, each a mean over this device.


def _no_variables(*_: Any) -> Variables:
    return Variables()


def _same_state(variables: Variables, *_: Any) -> Any:
    return variables.state


def _same_variables(variables: Variables) -> Variables:
    return variables


@dataclasses.dataclass(frozen=True, eq=False)
class Method(Rebuildable):
    """Pure functions of this device's `images` and their `labels`, which are probability vectors.

    The trainer's images are uint8. A call passes any others on as floats in [0, 1].

    Attributes:
      predict: `(key, network, variables, images, labels) -> Prediction`. Every device has the
        same key.
      init: `(key, network, images, labels) -> Variables`, from a batch that only gives shapes.
      update: `(variables, network's params, fraction of the run done) -> state`, called after
        the optimiser's step.
      describe: Puts one row of `Prediction.draws` into words.
      typical: `(variables) -> variables` for a preview, if it does little with those of `init`.
    """

    predict: Callable[[Array, Network, Variables, Array, Array], Prediction]
    init: Callable[[Array, Network, Array, Array], Variables] = _no_variables
    update: Callable[[Variables, Any, Array], Any] = _same_state
    describe: Callable[[Draw], str] = describe_fields
    typical: Callable[[Variables], Variables] = _same_variables

    def __call__(
        self,
        key: Array,
        network: Network,
        variables: Variables,
        images: Array,
        labels: Array,
        *,
        num_classes: int | None = None,
        value_range: Range | None = None,
    ) -> Prediction:
        """`predict`, on what an `Augmentation` takes. The result's `state` is always set."""
        images = from_range(images, read_range(images, value_range))
        labels = read_labels(labels, len(images), read_num_classes(num_classes))
        found = self.predict(key, network, variables, images, labels)
        return found._replace(state=variables.state) if found.state is None else found


def apply_draws(
    augment: Augmentation, draws: Draws, images: Array, labels: Array, axis_name: str | None
) -> tuple[Array, Array]:
    """`augment.apply_batch`, on the images that a method gets."""
    value_range = (0, 1) if is_float(images) else None
    return augment.apply_batch(draws, images, labels, value_range=value_range, axis_name=axis_name)


@factory
def as_method(augment: Augmentation) -> Method:
    """The method that trains on what `augment` returns."""

    def predict(
        key: Array, network: Network, variables: Variables, images: Array, labels: Array
    ) -> Prediction:
        draws = augment.draw_batch(key, images.shape, axis_name=network.axis_name)
        images, labels = apply_draws(augment, draws, images, labels, network.axis_name)
        return Prediction(network.train(images).logits, labels, draws=draws)

    def describe(draw: Draws) -> str:
        partner = "" if draw.partner is None else f"with #{draw.partner}"
        return "; ".join(filter(None, [partner, augment.describe(draw.params)]))

    return Method(predict, describe=describe)
