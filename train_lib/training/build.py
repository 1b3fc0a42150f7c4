"""From the names in the settings to the objects that a step uses."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from randms import objectives, ops
from randms.core import combinators
from randms.core.augmentation import Augmentation, Transform
from randms.core.method import Method, as_method
from randms.train_lib import parallel
from randms.train_lib.config import factories
from randms.train_lib.config.settings import Augment, Choice, Model, Settings
from randms.train_lib.data import Preprocessing
from randms.train_lib.errors import UsageError, unknown
from randms.train_lib.training import optimizers
from randms.train_lib.training.classifier import Classifier
from randms.train_lib.training.step import Recipe, init_state
from randms.transforms.basic import basic


def build_recipe(settings: Settings, preprocessing: Preprocessing, num_classes: int) -> Recipe:
    """Refuses whatever cannot train, and compiles nothing."""
    parallel.check_divides("train.batch_size", settings.train.batch_size)
    method = build_method(settings.augment, preprocessing)
    recipe = Recipe(
        classifier=build_classifier(settings.model, preprocessing, num_classes),
        num_classes=num_classes,
        crop=build_crop(settings.augment, preprocessing),
        method=method if isinstance(method, Method) else as_method(method),
        objective=build_objective(settings),
        optimizer=optimizers.optimizer(settings.train),
        average_decay=settings.train.average_decay,
        steps=settings.train.steps,
    )
    if isinstance(method, Method):  # Its `init` may refuse the network.
        try:
            jax.eval_shape(lambda: init_state(jax.random.key(0), recipe=recipe))
        except ValueError as error:
            raise UsageError(f"augment.name={settings.augment.name}: {error}") from error
    return recipe


def build_classifier(model: Model, preprocessing: Preprocessing, num_classes: int) -> Classifier:
    offered = {
        "num_classes": num_classes,
        "dtype": jnp.dtype(model.dtype),
        "axis_name": parallel.AXIS,
    }
    module = factories.call("model", model.name, model.options, **offered)
    _check_type("model", model, module, nn.Module)
    if model.dtype != "float32" and not _takes("model", model, "dtype"):
        raise UsageError(f"model.dtype={model.dtype}, but {model.name} takes no `dtype`.")
    return Classifier(module, preprocessing)


def build_crop(augment: Augment, preprocessing: Preprocessing) -> Transform:
    """The flip and crop that come before every method but `none`."""
    if augment.name == "none":
        return combinators.none()
    side = min(preprocessing.shape[:2])
    pad = (side + 4) // 8 if augment.pad is None else augment.pad
    if pad >= side:
        raise UsageError(f"augment.pad={pad} must be less than the images' side, {side}.")
    return basic(flip=augment.flip, pad=pad)


def build_method(augment: Augment, preprocessing: Preprocessing) -> Augmentation | Method:
    """What follows the flip and crop."""
    choices = (augment, *augment.then)
    if not any(_takes("augment", choice, "exclude") for choice in choices):
        for op in set(augment.exclude) - set(ops.__all__):
            raise unknown("op in augment.exclude", op, ops.__all__)
    first, *followers = parts = [_build_part(choice, augment, preprocessing) for choice in choices]
    if followers:
        for choice, part in zip(choices, parts, strict=True):
            if isinstance(part, Method):
                raise UsageError(
                    f"{choice.name} uses the network, so augment.then cannot chain it."
                )
        first = combinators.chain(first, combinators.one_of(*followers))
    if not augment.per_step:
        return first
    if not isinstance(first, Method):
        return combinators.per_step(first)
    if not _takes("augment", augment, "per_step"):
        raise UsageError(f"{augment.name} has no per-step mode. Set augment.per_step=False.")
    return first


def build_objective(settings: Settings) -> objectives.Objective:
    choice, batch_size = settings.objective, settings.train.batch_size
    objective = factories.call("objective", choice.name, choice.options)
    for size in (phase.clean_size for phase in objective if phase.clean_size):
        parallel.check_divides("objective.clean_size", size)
        if size > batch_size:
            raise UsageError(f"objective.clean_size={size} exceeds train.batch_size={batch_size}.")
    return objectives.clean_first(objective, end=choice.clean_first)


def _build_part(choice: Choice, augment: Augment, preprocessing: Preprocessing) -> Any:
    if choice.name in augment.exclude:
        raise UsageError(f"{choice.name} is both the method and in augment.exclude.")
    if choice.name == "basic":  # `build_crop` has done it.
        return combinators.none()
    offered = {"exclude": augment.exclude, "per_step": augment.per_step, "fill": preprocessing.mean}
    part = factories.call("augment", choice.name, choice.options, **offered)
    _check_type("augment", choice, part, Augmentation, Method)
    return part


def _takes(section: str, choice: Choice, parameter: str) -> bool:
    return parameter in factories.parameters(factories.find(section, choice.name))


def _check_type(section: str, choice: Choice, built: object, *wanted: type) -> None:
    if not isinstance(built, wanted):
        names = " or ".join(kind.__name__ for kind in wanted)
        raise UsageError(
            f"{section}.name={choice.name} must return {names}, not {type(built).__name__}."
        )
