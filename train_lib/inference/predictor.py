"""A finished run's model, from pictures to class names."""

import collections
import contextlib
import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.train_lib.data import Picture, prepare_batches
from randms.train_lib.errors import UsageError
from randms.train_lib.features.decisions import UNSURE, UNSURE_NAME, Decision
from randms.train_lib.features.familiar import Distribution
from randms.train_lib.inference import heatmaps
from randms.train_lib.inference.model import Model, load_model
from randms.train_lib.inference.promises import Promise
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax

logger = logging.getLogger(__name__)


class Prediction(NamedTuple):
    picture: Picture  # As it was given.
    label: str
    probability: float  # Of the label, or of the likeliest class if that is "unsure".
    probabilities: np.ndarray  # One for each of the predictor's `class_names`.
    familiar: bool | None = None  # Whether it is in distribution. None if that was not checked.


class Predictor:
    """The model of the run in `workdir`, with that run's preprocessing and calibration.

    Args:
      details: Whether to check that each picture is `familiar`.
      catch: A class's name, and the share of it to find, as in `("defective", 0.95)`.
      max_error: Answers "unsure" as often as it must to be wrong on no more than this of the rest.
    """

    _distribution: Distribution | None = None
    decision = Decision()

    def __init__(
        self,
        workdir: str | Path,
        *,
        details: bool = True,
        catch: tuple[str, float] | None = None,
        max_error: float | None = None,
    ) -> None:
        run = Run(Path(workdir))
        self.decision = Promise(catch, max_error).decision(run) or Decision()
        self._model = load_model(workdir, so_far=True)
        self._distribution = distribution(run, self._model) if details else None
        self.class_names, self.preprocessing = self._model.class_names, self._model.preprocessing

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
        return self._logits(images)

    def heatmap(self, prediction: Prediction) -> bytes:
        """A PNG of where the model found its evidence for that answer."""
        names, likeliest = self.class_names, int(prediction.probabilities.argmax())
        label = names.index(prediction.label) if prediction.label in names else likeliest
        return heatmaps.drawn(self._model, prediction.picture, label)

    def _logits(self, images: np.ndarray) -> np.ndarray:
        return self._model.logits(images)

    def _answer(self, given: list[Picture], images: np.ndarray) -> list[Prediction]:
        if self._distribution:
            logits, pooled, _, texture = self._model.embed(images)
            familiar = (self._distribution.novelty(pooled, texture) <= 1).tolist()
        else:
            logits, familiar = self._logits(images), [None] * len(images)
        p = softmax(logits.astype(float))
        return [
            Prediction(picture, UNSURE_NAME, float(row.max()), row, is_familiar)
            if answer == UNSURE
            else Prediction(picture, self.class_names[answer], float(row[answer]), row, is_familiar)
            for picture, row, answer, is_familiar in zip(
                given, p, self.decision(p), familiar, strict=True
            )
        ]


def distribution(run: Run, model: Model) -> Distribution | None:
    """From the run's folder; or else from its data, and then kept there."""
    if stored := run.derived("familiar"):
        return Distribution(**stored)
    try:
        found = model.distribution(run.dataset().train)
    except UsageError as error:
        logger.warning("`familiar` is left empty, as the training images cannot be read. %s", error)
        return None
    if run.is_complete:
        with contextlib.suppress(OSError):  # A folder that is read-only.
            run.keep_derived("familiar", found._asdict())
    return found
