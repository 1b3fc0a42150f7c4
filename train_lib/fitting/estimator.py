"""`ImageClassifier`: `fit` as a scikit-learn estimator."""

import csv
import dataclasses
import functools
import hashlib
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from randms.train_lib import data, outputs
from randms.train_lib.cache import cache_dir
from randms.train_lib.config import Config, load_config
from randms.train_lib.data.dataset import as_pillow
from randms.train_lib.data.readers.class_names import class_name
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting import resolving
from randms.train_lib.fitting.fit import fit
from randms.train_lib.fitting.results import outcome
from randms.train_lib.inference.model import Model
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax

TABLES = {"source": "labels.csv", "unlabelled": "unlabelled.csv"}  # In a saved run.


class ImageClassifier(ClassifierMixin, BaseEstimator):
    """Classifies paths, Pillow images or arrays. It makes the model that `randms train` would.

    Args:
      config: The name of a shipped config, the path of a config file, or a config.
      overrides: Values by dotted path, such as `{"data.image_size": 224}`.

    Attributes:
      classes_: The labels, in the order of `predict_proba`'s columns.
      result_: What a run's `result.json` holds.
    """

    def __init__(
        self, config: str | Config = "finetune:quick", overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.config, self.overrides = config, overrides

    def fit(
        self,
        X: Iterable[data.Picture],
        y: Any,
        *,
        unlabelled: Iterable[data.Picture] | str | Path | None = None,
        groups: Any = None,
        unlabelled_groups: Any = None,
    ) -> Self:
        """`unlabelled` is more pictures, or their folder. A split never divides one of `groups`.

        Unlabelled pictures of a scored group would flatter `result_`. `unlabelled_groups` tells
        which they are; without it, each is taken to be of a group of its own.
        """
        pictures, y = _listed(X), column_or_1d(y)
        check_consistent_length(pictures, y, groups)
        check_classification_targets(y)
        listings = {TABLES["source"]: data.Listing.of_pictures(pictures, y, groups)}
        changes = {
            "data.source": TABLES["source"],
            "data.group": "" if groups is None else "group",
        }
        if unlabelled is not None:
            is_folder = isinstance(unlabelled, str | Path)
            pool = _listed(data.pictures_in([str(unlabelled)]) if is_folder else unlabelled)
            if groups is not None and unlabelled_groups is None:
                unlabelled_groups = [f"unlabelled {row}" for row in range(len(pool))]
            check_consistent_length(pool, unlabelled_groups)
            changes["data.unlabelled"] = name = TABLES["unlabelled"]
            listings[name] = data.Listing.of_pictures(pool, groups=unlabelled_groups)

        config = load_config(self.config) if isinstance(self.config, str) else self.config
        request = resolving.ask(config, {**(self.overrides or {}), **changes})
        settings, dataset = resolving.resolve(request, listings=listings)
        self._model = fit(settings, dataset)
        self._manifest = resolving.manifest_of(request, settings, dataset)
        self._outcome = outcome(self._model, settings, dataset)
        self._identities, self._listings = data.identities(dataset), listings
        self.classes_, self.result_ = np.unique(y), self._outcome.result
        if dataset.is_one_class:
            self.classes_ = np.array([*self.classes_.tolist(), dataset.class_names[1]], object)
        return self

    def predict_proba(self, X: Iterable[data.Picture]) -> np.ndarray:
        check_is_fitted(self)
        model = self._model
        columns = [model.class_names.index(class_name(str(label))) for label in self.classes_]
        batches = data.prepare_batches(_listed(X), model.preprocessing, 1024)
        logits = [model.logits(data.Split.whole(images)) for _, images in batches]
        return softmax(np.concatenate(logits).astype(float))[:, columns]

    def predict(self, X: Iterable[data.Picture]) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(1)]

    def save(self, workdir: str | Path) -> None:
        """Writes a run, for every command. It lists the images, and holds none of them.

        Those that were not files go into the private cache, where `review` and `suggest` find them.
        """
        check_is_fitted(self)
        with (run := Run(Path(workdir))).claim():
            if run.is_started:
                raise UsageError(f"{workdir} holds a run already. Choose a new folder.")
            tables = {field: run.folder.absolute() / name for field, name in TABLES.items()}
            own = {
                field: str(path) for field, path in tables.items() if path.name in self._listings
            }
            manifest = dataclasses.replace(self._manifest, locations=self._manifest.locations | own)
            run.begin(manifest, self._identities, {})
            for name, listing in self._listings.items():
                outputs.write_whole(run.folder / name, _table(listing, manifest.preprocessing))
            run.conclude(self._outcome)

    @functools.cached_property
    def _model(self) -> Model:
        return Model.of(self._manifest, self._outcome.weights, self.result_["temperature"])

    def __getstate__(self) -> dict[str, Any]:
        """Without compiled programs, and without the pixels of the training images."""
        state = {name: value for name, value in super().__getstate__().items() if name != "_model"}
        if listings := state.get("_listings"):
            state["_listings"] = {name: x for name, x in listings.items() if x.are_files}
        return state


def _listed(pictures: Any) -> list[data.Picture]:
    if isinstance(pictures, str | os.PathLike) or not (listed := list(pictures)):
        raise UsageError("Give a list of one picture or more: paths, Pillow images or arrays.")
    return listed


def _table(listing: data.Listing, preprocessing: data.Preprocessing) -> bytes:
    paths: list[Any] = list(listing.images())
    if not listing.are_files:
        pixels = np.concatenate([x for _, x in data.prepare_batches(paths, preprocessing, 256)])
        folder = cache_dir() / "images" / hashlib.sha256(pixels.data).hexdigest()[:24]
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{row:07}.png" for row in range(len(pixels))]
        for path, image in zip(paths, pixels, strict=True):
            as_pillow(image).save(path)
    labels = [listing.class_names[label] for label in listing.labels["train"]]
    columns = {"path": paths, "label": labels, "split": ["train"] * len(paths), **listing.columns}
    csv.writer(text := io.StringIO()).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()
