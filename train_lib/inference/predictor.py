"""A finished run's model, from pictures to class names."""

import collections
import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.train_lib.data import Picture, prepare_batches
from randms.train_lib.errors import UsageError
from randms.train_lib.features.familiar import Distribution
from randms.train_lib.inference.model import Model, load_model
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax


class Prediction(NamedTuple):
    picture: Picture  # As it was given.
    label: str
    probability: float
    probabilities: np.ndarray  # One for each of the predictor's `class_names`.
    familiar: bool | None = None  # With a predictor's `details`: whether it is in distribution.


class Predictor:
    """The model of the run in `workdir`, with that run's preprocessing and calibration."""

    def __init__(self, workdir: str | Path, *, details: bool = False) -> None:
        self._model = model = load_model(workdir)
        self._distribution = _distribution(Run(Path(workdir)), model) if details else None
        self.class_names, self.preprocessing = model.class_names, model.preprocessing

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
                for batch in prepare_batches(pictures, self.preprocessing, self._model.batch_size):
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
        return self._model.logits(images)

    def _answer(self, given: list[Picture], images: np.ndarray) -> list[Prediction]:
        if self._distribution:
            logits, _, texture = self._model.embed(images)
            familiar = self._distribution.contains(texture).tolist()
        else:
            logits, familiar = self.logits(images), [None] * len(images)
        return [
            Prediction(picture, self.class_names[p.argmax()], float(p.max()), p, is_familiar)
            for picture, p, is_familiar in zip(given, softmax(logits), familiar, strict=True)
        ]


def _distribution(run: Run, model: Model) -> Distribution:
    """From the run's folder; or else from its data, and then kept there."""
    if stored := run.derived("familiar"):
        return Distribution(**stored)
    try:
        found = model.distribution(run.dataset().train)
    except UsageError as error:
        raise UsageError(f"To tell what is familiar, it needs its images once. {error}") from None
    with contextlib.suppress(OSError):  # A folder that is read-only.
        run.keep_derived("familiar", found._asdict())
    return found
