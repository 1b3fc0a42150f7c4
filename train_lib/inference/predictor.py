"""A finished run's model, from pictures to class names."""

import collections
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.train_lib.data import Picture, prepare_batches
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.familiar import known_to
from randms.train_lib.inference.trained import BATCH_SIZE, load_trained
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax


class _Answer(NamedTuple):
    picture: Picture  # As it was given.
    label: str
    probability: float
    probabilities: np.ndarray  # One for each of the predictor's `class_names`.


class Prediction(_Answer):
    """A tuple of four. With a predictor's `details`, it also says whether it is `familiar`."""

    familiar: bool | None = None


class Predictor:
    """The model of the run in `workdir`, with that run's preprocessing and calibration."""

    def __init__(self, workdir: str | Path, *, details: bool = False) -> None:
        self._trained = trained = load_trained(workdir)
        self._known = known_to(Run(Path(workdir)), trained) if details else None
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
        answered: collections.deque[Future[list[Prediction]]] = collections.deque()
        with ThreadPoolExecutor(1) as network:  # It works while the next batch is decoded.
            try:
                for batch in prepare_batches(pictures, self.preprocessing, BATCH_SIZE):
                    answered.append(network.submit(self._answer, *batch))
                    if len(answered) > 1:
                        yield from answered.popleft().result()
            except UsageError:
                yield from (prediction for batch in answered for prediction in batch.result())
                raise
            yield from (prediction for batch in answered for prediction in batch.result())

    def logits(self, images: np.ndarray) -> np.ndarray:
        """For a uint8 batch that already has the shape of `preprocessing`."""
        if images.dtype != np.uint8 or images.shape[1:] != self.preprocessing.shape:
            raise ValueError(
                f"Expected a uint8 batch of images of the shape {self.preprocessing.shape}; "
                f"got {images.dtype} {images.shape}."
            )
        return self._trained.logits(images)

    def _answer(self, given: list[Picture], images: np.ndarray) -> list[Prediction]:
        if self._known:
            logits, _, texture = self._trained.describe(images)
            familiar = self._known.is_familiar(texture).tolist()
        else:
            logits, familiar = self.logits(images), [None] * len(images)
        predictions = []
        for picture, p, answer in zip(given, softmax(logits), familiar, strict=True):
            predictions.append(Prediction(picture, self.class_names[p.argmax()], float(p.max()), p))
            predictions[-1].familiar = answer
        return predictions
