"""Compiled programs, kept for the runs that can share them."""

import collections
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from randms.train_lib.classifier import Classifier, build_classifier, build_voters
from randms.train_lib.config import Settings, factories
from randms.train_lib.config.settings import Request
from randms.train_lib.data import Dataset
from randms.train_lib.training.build import build_recipe
from randms.train_lib.training.trainer import Trainer

T = TypeVar("T")

# Each program holds memory mappings, of which Linux gives a process only 65,530.
MOST_KEPT = 16


class Programs:
    """The latest classifiers and trainers, each known by what its programs depend on.

    The seed, the images and their statistics are arguments, so another seed or subset of the same
    shapes compiles nothing.
    """

    def __init__(self) -> None:
        self._kept: collections.OrderedDict[Hashable, Any] = collections.OrderedDict()

    def classifier(self, settings: Request, dataset: Dataset) -> Classifier:
        model, sizes = settings.model, (dataset.preprocessing.shape, len(dataset.class_names))
        key = model.model_dump_json(), factories.find("model", model.name), sizes
        return self._get(key, lambda: build_classifier(model, *sizes))

    def voters(self, settings: Request, dataset: Dataset) -> list[Classifier]:
        first, classes = self.classifier(settings, dataset), len(dataset.class_names)
        return self._get(first, lambda: [first, *build_voters(settings.model, first, classes)])[1:]

    def trainer(self, settings: Settings, dataset: Dataset) -> Trainer:
        classifier, preprocessing = self.classifier(settings, dataset), dataset.preprocessing
        fields = settings.deciding() | {"train.steps": settings.train.steps}
        used = [item for item in fields.items() if not item[0].startswith(("seed", "data."))]
        # A method that fills with the mean colour has it as a constant.
        fills = any(choice.options.get("fill", ()) is None for _, choice in settings.choices())
        code = (factories.find(section, choice.name) for section, choice in settings.choices())
        key = repr(used), classifier, fills and preprocessing.mean, *code
        classes = len(dataset.class_names)
        return self._get(
            key, lambda: Trainer(build_recipe(settings, preprocessing, classes, classifier))
        )

    def _get(self, key: Hashable, build: Callable[[], T]) -> T:
        self._kept[key] = self._kept.pop(key, None) or build()
        if len(self._kept) > MOST_KEPT:
            self._kept.popitem(last=False)
        return self._kept[key]


SHARED = Programs()  # For callers that bring none of their own, as `jax.jit` has a cache.
