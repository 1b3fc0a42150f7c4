"""A finished run's model, from pictures to class names."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.train_lib.data import Picture, prepare_batches
from randms.train_lib.inference.trained import BATCH_SIZE, load_trained
from randms.train_lib.scores import softmax


class Prediction(NamedTuple):
    picture: Picture  # As it was given.
    label: str
    probability: float
    probabilities: np.ndarray  # One for each of the predictor's `class_names`.


class Predictor:
    """The model of the run in `workdir`, with that run's preprocessing."""

    def __init__(self, workdir: str | Path) -> None:
        self._trained = trained = load_trained(workdir)
        self.class_names = trained.class_names
        self.preprocessing = trained.classifier.preprocessing

    def __call__(self, picture: Picture) -> Prediction:
        """The prediction for a file, a Pillow image or a uint8 array, of any size."""
        (prediction,) = self.each([picture])
        return prediction

    def each(self, pictures: Iterable[Picture]) -> Iterator[Prediction]:
        """Predictions in order, made in batches.

        Pictures that cannot be read do not stop the others. One `UsageError` names them at the end.
        """
        if isinstance(pictures, str):
            raise TypeError("each() takes several pictures. For one, call the predictor itself.")
        for given, images in prepare_batches(pictures, self.preprocessing, BATCH_SIZE):
            rows = softmax(self.logits(images))
            for picture, row in zip(given, rows, strict=True):
                yield Prediction(picture, self.class_names[row.argmax()], float(row.max()), row)

    def logits(self, images: np.ndarray) -> np.ndarray:
        """For a uint8 batch that already has the shape of `preprocessing`."""
        if images.dtype != np.uint8 or images.shape[1:] != self.preprocessing.shape:
            raise ValueError(
                f"Expected a uint8 batch of images of the shape {self.preprocessing.shape}; "
                f"got {images.dtype} {images.shape}."
            )
        return self._trained.logits(images)
