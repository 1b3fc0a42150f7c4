"""From the names in the settings to the objects that a step uses."""

import dataclasses
import math
from typing import Any

import jax
from jax import Array

import randms
from randms import Augmentation, Method, Transform, objectives, ops
from randms.core.pixels import to_uint8
from randms.objectives.phases import guesser_of, logit_adjusted, smoothed
from randms.train_lib import parallel
from randms.train_lib.classifier import Classifier, build_classifier
from randms.train_lib.config import factories
from randms.train_lib.config.settings import Augment, Choice, Settings, Train
from randms.train_lib.data import Preprocessing
from randms.train_lib.errors import UsageError, unknown
from randms.train_lib.training.step import Recipe, init_state
from randms.train_lib.training.updates import build_optimizer

MOST_VALUES = 2**29  # In one device's batch: 2 GiB of float32, of which a step holds several.


def build_recipe(
    settings: Settings,
    preprocessing: Preprocessing,
    num_classes: int,
    classifier: Classifier | None = None,
) -> Recipe:
    """Refuses whatever cannot train, and compiles nothing."""
    train, augment = settings.train, settings.augment
    objective = build_objective(settings)
    try:
        guesser = guesser_of(objective, train.steps)
    except ValueError as error:
        raise UsageError(f"objective.name={settings.objective.name}: {error}") from error
    if len(settings.objective.class_prior or ()) not in (0, num_classes):
        raise UsageError(f"objective.class_prior needs a share for each of {num_classes} classes.")
    devices = _devices(train, objective)
    _check_batch(
        train.batch_size,
        devices * jax.process_count(),
        guesser.ratio if guesser else 0,
        preprocessing,
    )
    method = build_method(augment, preprocessing)
    lifted = method if isinstance(method, Method) else randms.as_method(method)
    before = build_before(augment, preprocessing)
    classifier = classifier or build_classifier(settings.model, preprocessing.shape, num_classes)
    recipe = Recipe(
        classifier=classifier,
        num_classes=num_classes,
        crop=build_crop(augment, preprocessing),
        method=_preceded(lifted, randms.chain(*before)) if before else lifted,
        objective=objective,
        optimizer=build_optimizer(train, classifier),
        average_decay=train.average_decay,
        steps=train.steps,
        parts=train.accumulate,
        guesser=guesser,
        devices=devices,
    )
    if isinstance(method, Method):  # Its `init` may refuse the network.
        try:
            jax.eval_shape(lambda: init_state(jax.random.key(0), recipe=recipe))
        except ValueError as error:
            raise UsageError(f"augment.name={augment.name}: {error}") from error
    return recipe


def build_crop(augment: Augment, preprocessing: Preprocessing) -> Transform:
    """The flip, crop and turn that come before every method but `none`."""
    if augment.name == "none":
        return randms.none()
    if not augment.turn:
        return _flip_and_crop(augment, preprocessing)
    if preprocessing.shape[0] != preprocessing.shape[1]:
        raise UsageError("augment.turn needs square images. Set data.image_size to one side.")
    return randms.chain(_flip_and_crop(augment, preprocessing), randms.quarter_turn())


def _flip_and_crop(augment: Augment, preprocessing: Preprocessing) -> Transform:
    flip = augment.flip is not False
    if augment.crop == "resized":
        try:
            return randms.random_resized_crop(area=augment.crop_area, flip=flip)
        except ValueError as error:
            raise UsageError(f"augment.crop_area: {error}") from error
    side = min(preprocessing.shape[:2])
    pad = (side + 4) // 8 if augment.pad is None else augment.pad
    if pad >= side:
        raise UsageError(f"augment.pad={pad} must be less than the images' side, {side}.")
    return randms.basic(flip=flip, pad=pad)


def build_before(augment: Augment, preprocessing: Preprocessing) -> list[Transform]:
    """What comes between the crop and the method."""
    parts = [_build_part(choice, augment, preprocessing) for choice in augment.before]
    for choice, part in zip(augment.before, parts, strict=True):
        if not isinstance(part, Transform):
            raise UsageError(
                f"augment.before takes transforms of one image, and not {choice.name}."
            )
    return parts


def build_method(augment: Augment, preprocessing: Preprocessing) -> Augmentation | Method:
    choices = (augment, *augment.then)
    if not any(factories.takes("augment", c.name, "exclude") for c in (*choices, *augment.before)):
        for op in set(augment.exclude or ()) - set(ops.__all__):
            raise unknown("op in augment.exclude", op, ops.__all__)
    first, *followers = parts = [_build_part(choice, augment, preprocessing) for choice in choices]
    if followers:
        for choice, part in zip(choices, parts, strict=True):
            if isinstance(part, Method):
                raise UsageError(
                    f"{choice.name} uses the network, so augment.then cannot chain it."
                )
        first = randms.chain(first, randms.one_of(*followers))
    if not augment.per_step:
        return first
    if not isinstance(first, Method):
        return randms.per_step(first)
    if not factories.takes("augment", augment.name, "per_step"):
        raise UsageError(f"{augment.name} has no per-step mode. Set augment.per_step=False.")
    return first


def build_objective(settings: Settings) -> objectives.Objective:
    choice, train = settings.objective, settings.train
    objective = factories.call("objective", choice.name, choice.options, tuple)
    if not objective or not all(isinstance(phase, objectives.Phase) for phase in objective):
        raise UsageError(f"objective.name={choice.name} must return a tuple of Phase.")
    if max(phase.end for phase in objective) < 1:
        raise UsageError(f"objective.name={choice.name} has no phase that ends at 1.")
    for size in (phase.clean_size for phase in objective if phase.clean_size):
        if size > train.batch_size:
            raise UsageError(
                f"objective.clean_size={size} exceeds train.batch_size={train.batch_size}."
            )
    objective = objectives.clean_first(objective, end=choice.clean_first)
    return logit_adjusted(smoothed(objective, choice.label_smoothing), choice.class_prior or ())


def _build_part(choice: Choice, augment: Augment, preprocessing: Preprocessing) -> Any:
    exclude = augment.exclude or ()
    if choice.name in exclude:
        raise UsageError(f"{choice.name} is both the method and in augment.exclude.")
    if choice.name == "basic":  # `build_crop` has done it.
        return randms.none()
    offered = {"exclude": exclude, "per_step": augment.per_step, "fill": preprocessing.mean}
    return factories.call("augment", choice.name, choice.options, Augmentation, Method, **offered)


def _preceded(method: Method, transform: Transform) -> Method:
    """`method`, on images that `transform` has changed."""

    def predict(
        key: Array,
        network: randms.Network,
        variables: randms.Variables,
        images: Array,
        labels: Array,
    ) -> randms.Prediction:
        first, second = jax.random.split(key)
        draws = transform.draw_batch(first, images.shape, axis_name=network.axis_name)
        images, _ = transform.apply_batch(draws, images, labels, axis_name=network.axis_name)
        prediction = method.predict(second, network, variables, to_uint8(images), labels)
        return prediction._replace(draws=(draws.params, prediction.draws))

    def describe(draws: Any) -> str:
        return "; ".join(filter(None, [transform.describe(draws[0]), method.describe(draws[1])]))

    return dataclasses.replace(method, predict=predict, describe=describe)


def _devices(train: Train, objective: objectives.Objective) -> int:
    sizes = [("objective.clean_size", phase.clean_size) for phase in objective if phase.clean_size]
    sizes.append(("train.batch_size", train.batch_size))
    parts = train.accumulate * jax.process_count()
    for name, size in sizes:
        if size % parts:
            raise UsageError(
                f"{name}={size} does not divide among {jax.process_count()} host(s) and "
                f"train.accumulate={train.accumulate}. Use a multiple of {parts}."
            )
    return parallel.dividing(*(size // train.accumulate for _, size in sizes))


def _check_batch(size: int, devices: int, ratio: int, preprocessing: Preprocessing) -> None:
    most = MOST_VALUES // math.prod(preprocessing.shape) * devices // (1 + ratio)
    if size > most:
        with_pool = f", with objective.ratio={ratio}" if ratio else ""
        raise UsageError(
            f"train.batch_size={size} is past the limit of {most} for images of "
            f"{'×'.join(map(str, preprocessing.shape))} on {devices} device(s)"
            f"{with_pool}."
        )
