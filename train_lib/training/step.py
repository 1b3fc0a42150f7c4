"""The training step, as each device runs it: gather, augment, score, update, average."""

import enum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array, lax

from randms import sharding
from randms.core.augmentation import Transform
from randms.core.combinators import none
from randms.core.method import Method, Prediction, Variables, as_method
from randms.core.pixels import to_float, to_uint8
from randms.objectives import Guesser, Objective, Phase, Term, pseudolabels
from randms.train_lib.classifier import FROZEN, Classifier, Weights
from randms.train_lib.data import NO_LABEL
from randms.train_lib.errors import UsageError
from randms.train_lib.parallel import AXIS
from randms.train_lib.training.network import StepNetwork, member_axes
from randms.train_lib.training.updates import update_average

UNAUGMENTED = as_method(none())


class Stream(enum.IntEnum):
    """Every key comes from (seed, stream, step), and an example's also from its slot."""

    NETWORK_INIT = 0
    METHOD_INIT = 1
    CROP = 2
    METHOD = 3
    DROPOUT = 4
    WEAK_CROP = 5  # These three are for unlabelled images.
    STRONG_CROP = 6
    WEAK_DROPOUT = 7


class Recipe(NamedTuple):
    """The step's collaborators."""

    classifier: Classifier
    num_classes: int
    crop: Transform  # Flip and crop. Its result counts as the clean batch.
    method: Method
    objective: Objective
    optimizer: optax.GradientTransformation
    average_decay: float
    steps: int
    parts: int = 1  # That each pass over the batch is made in.
    guesser: Guesser | None = None  # That of the objective's phases.
    devices: int | None = None  # Of each host, if the batch does not divide among them all.

    @property
    def ratio(self) -> int:
        """Unlabelled images in a batch, for each labelled one."""
        return self.guesser.ratio if self.guesser else 0


class State(NamedTuple):
    """All that a run carries from one step to the next."""

    step: Array  # Steps done.
    weights: Weights
    average: Weights  # Of all but the frozen ones.
    method: Variables
    optimizer: optax.OptState
    guesser: Any = None

    @property
    def averaged(self) -> Weights:
        """The model that is scored."""
        return self.weights | self.average

    def without_frozen(self) -> tuple["State", Weights]:
        """Between steps the frozen weights travel beside the state, and no checkpoint has them."""
        frozen = {name: x for name, x in self.weights.items() if name in FROZEN}
        return self._replace(weights=_changing(self.weights)), frozen


class Batch(NamedTuple):
    """A device trains on `images[rows]`. Each labelled row comes before its unlabelled ones.

    Those have `NO_LABEL`, or else a label that only the `Report` may use.
    """

    images: Any
    labels: Any  # Class numbers, or rows of probabilities.
    rows: Any


class PseudolabelCounts(NamedTuple):
    made: Any = 0
    accepted: Any = 0
    checked: Any = 0  # Accepted ones whose true labels are known.
    right: Any = 0

    @classmethod
    def of(cls, pseudolabels: Any, accepted: Any, labels: Any) -> "PseudolabelCounts":
        return cls(
            made=len(pseudolabels),
            accepted=accepted.sum(),
            checked=(accepted & (labels != NO_LABEL)).sum(),
            right=(accepted & (pseudolabels == labels)).sum(),
        )

    def shares(self) -> dict[str, float]:
        shares = {"pseudolabels_accepted": self.accepted / self.made} if self.made else {}
        return shares | ({"pseudolabels_right": self.right / self.checked} if self.checked else {})


class Report(NamedTuple):
    """Of one step, on all devices."""

    loss: Array
    images_seen: Array  # By the network, in all passes.
    pseudolabels: PseudolabelCounts
    metrics: dict[str, Array] | None = None  # The method's own.


class Lesson(NamedTuple):
    """What one step is to learn from. Images are uint8, after the flip and crop."""

    images: Array  # For the method.
    labels: Array
    crop_draws: Any
    labelled: tuple[Array, Array]
    guesser: Any  # Its next state.
    counts: PseudolabelCounts  # On this device.


class Seen(NamedTuple):
    """What a step showed the network, for the whole batch."""

    images: Array
    targets: Array
    draws: Any
    crop_draws: Any


def init_state(key: Array, pretrained: Weights | None = None, *, recipe: Recipe) -> State:
    weights = recipe.classifier.init(jax.random.fold_in(key, Stream.NETWORK_INIT))
    if pretrained:
        weights = unflatten_dict(flatten_dict(weights) | flatten_dict(pretrained))
    key = jax.random.fold_in(key, Stream.METHOD_INIT)
    images = jnp.zeros((2, *recipe.classifier.shape), jnp.uint8)
    network = StepNetwork(recipe.classifier, weights, key, axis_name=None)
    method = recipe.method.init(key, network, images, jnp.zeros((2, recipe.num_classes)))
    optimizer = recipe.optimizer.init(_trainable(weights, method))
    guesser = recipe.guesser and recipe.guesser.init(recipe.num_classes, recipe.steps)
    return State(jnp.zeros((), jnp.int32), weights, _changing(weights), method, optimizer, guesser)


def train_step(
    state: State, key: Array, batch: Batch, *, recipe: Recipe, phase: Phase
) -> tuple[State, Report]:
    lesson = _lesson(state, key, batch, recipe, phase)

    def loss_fn(trainable: dict[str, Any]) -> tuple[Array, Any]:
        weights = {**state.weights, "params": trainable["network"]}
        trial = state._replace(
            weights=weights, method=state.method._replace(params=trainable["method"])
        )
        loss, prediction, network = _score(trial, key, lesson, recipe, phase)
        return loss, (
            network.next_weights,
            prediction.state,
            network.images_seen,
            prediction.metrics,
        )

    trainable = _trainable(state.weights, state.method)
    (loss, (weights, kept, seen, metrics)), grads = jax.value_and_grad(loss_fn, has_aux=True)(
        trainable
    )
    loss, grads, metrics = sharding.mean((loss, grads, metrics), AXIS)
    updates, optimizer = recipe.optimizer.update(grads, state.optimizer, trainable)
    trainable = optax.apply_updates(trainable, updates)

    step = state.step + 1
    weights = {**weights, "params": trainable["network"]}
    method = Variables(trainable["method"], state.method.state if kept is None else kept)
    kept = recipe.method.update(method, weights["params"], step / recipe.steps)
    average = update_average(state.average, _changing(weights), state.step, recipe.average_decay)
    counts = lax.psum(lesson.counts, AXIS) if phase.guesser else lesson.counts
    # A pseudo-label takes a forward pass, which is a third of the work of training on an image.
    report = Report(loss, seen * sharding.device_count(AXIS) + counts.made // 3, counts, metrics)
    method = method._replace(state=kept)
    return State(step, weights, average, method, optimizer, lesson.guesser), report


def inspect_step(state: State, key: Array, batch: Batch, *, recipe: Recipe, phase: Phase) -> Seen:
    """What `train_step` would train on, given the same arguments."""
    lesson = _lesson(state, key, batch, recipe, phase)
    _, prediction, network = _score(state, key, lesson, recipe, phase)
    # A method that trains on several views of each example is shown by the last.
    last = slice(-len(lesson.images), None)
    shown = network.trained_on[last]  # type: ignore[index]
    seen = Seen(shown, prediction.targets[last], prediction.draws, lesson.crop_draws)
    return lax.all_gather(seen, AXIS, tiled=True)


def _lesson(state: State, key: Array, batch: Batch, recipe: Recipe, phase: Phase) -> Lesson:
    rows = batch.rows.reshape(-1, 1 + recipe.ratio)

    def cropped(stream: Stream, rows: Array) -> tuple[Array, Any]:
        images = batch.images[rows.ravel()]
        draws = recipe.crop.draw_batch(_key(key, stream, state), images.shape, axis_name=AXIS)
        return to_uint8(recipe.crop.apply_batch(draws, images, axis_name=AXIS)), draws.params

    labels = batch.labels[rows[:, 0]]
    labels = labels if labels.ndim == 2 else jax.nn.one_hot(labels, recipe.num_classes)
    images, draws = cropped(Stream.CROP, rows[:, 0])
    labelled = images, labels
    if not phase.guesser:
        return Lesson(images, labels, draws, labelled, state.guesser, PseudolabelCounts())

    unlabelled = rows[:, 1:].ravel()
    weak, _ = cropped(Stream.WEAK_CROP, unlabelled)
    teacher = state._replace(weights=state.averaged) if phase.guesser.averaged else state
    network = _network(teacher, _key(key, Stream.WEAK_DROPOUT, state), len(weak), recipe)
    logits = network.probe(to_float(weak), train=not phase.guesser.averaged).logits
    targets, guesser = pseudolabels(phase.guesser, state.guesser, logits, AXIS)
    counts = PseudolabelCounts.of(targets.argmax(-1), targets.any(-1), batch.labels[unlabelled])

    if phase.clean:
        rows, labels = unlabelled, targets
    else:  # In the order of `rows`, which is the same on any number of devices.
        labels = jnp.hstack([labels, targets.reshape(len(rows), -1)]).reshape(rows.size, -1)
    images, draws = cropped(Stream.STRONG_CROP, rows)
    return Lesson(images, labels, draws, labelled, guesser, counts)


def _network(state: State, key: Array, size: int, recipe: Recipe) -> StepNetwork:
    return StepNetwork(recipe.classifier, state.weights, key, AXIS, size, recipe.parts)


def _score(
    state: State, key: Array, lesson: Lesson, recipe: Recipe, phase: Phase
) -> tuple[Array, Prediction, StepNetwork]:
    """This device's loss. The phase's terms share one training pass."""
    method = recipe.method if phase.augmented else UNAUGMENTED
    main, beside = (phase.augmented, phase.clean) if phase.augmented else (phase.clean, None)
    assert main is not None, "A phase needs a term."

    network = _network(state, _key(key, Stream.DROPOUT, state), len(lesson.images), recipe)
    if beside:
        clean_images, clean_labels = _first_examples(lesson.labelled, phase.clean_size)
        network.clean = to_float(clean_images)
    method_key = _key(key, Stream.METHOD, state)
    prediction = method.predict(method_key, network, state.method, lesson.images, lesson.labels)
    if network.clean_logits is None:
        raise UsageError("A method's predict must call network.train.")

    loss = _weighted(main, prediction.logits, prediction.targets) + main.weight * prediction.loss
    if beside:
        loss += _weighted(beside, network.clean_logits, clean_labels)
    if phase.guesser:
        p = jax.nn.softmax(prediction.logits).mean(member_axes(prediction.logits))
        loss += phase.guesser.penalty(lesson.guesser, p, prediction.targets.sum(-1), AXIS)
    return loss, prediction, network


def _weighted(term: Term, logits: Array, labels: Array) -> Array:
    """An ensemble's members each answer for themselves."""
    labels = jnp.broadcast_to(jnp.expand_dims(labels, member_axes(logits)), logits.shape)
    return term.weight * term.loss(logits, labels).mean()


def _first_examples(batch: Any, count: int | None) -> Any:
    """This device's share of the global batch's first `count` examples."""
    if count is None:
        return batch
    return sharding.take(batch, sharding.slots(count // sharding.device_count(AXIS), AXIS), AXIS)


def _trainable(weights: Weights, method: Variables) -> dict[str, Any]:
    return {"network": weights["params"], "method": method.params}


def _changing(weights: Weights) -> Weights:
    return {name: collection for name, collection in weights.items() if name not in FROZEN}


def _key(key: Array, stream: Stream, state: State) -> Array:
    return jax.random.fold_in(jax.random.fold_in(key, stream), state.step)
