"""The data's own images in a report: what was trained on, and what was got wrong."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from randms.train_lib import data
from randms.train_lib.errors import UsageError
from randms.train_lib.reports.confusion import worst_mistakes
from randms.train_lib.reports.grid import label_text
from randms.train_lib.reports.runs import Run
from randms.train_lib.training.preview import preview

SAMPLES = 8
MISTAKES = 24
LONGEST_SIDE = 160


class Picture(NamedTuple):
    png: bytes
    title: str
    caption: str


class Galleries:
    """Reads each run's data again, and refuses it if it has changed since."""

    def __init__(self) -> None:
        self._loaded: dict[str, tuple[data.Dataset, dict[str, str]]] = {}

    def samples(self, run: Run) -> list[Picture]:
        """The start of the batch of the first step that is not clean."""
        settings, dataset = run.settings, self._dataset(run)
        first = round(settings.objective.clean_first * settings.train.steps)
        images, targets, drawn = preview(settings, dataset, min(first, settings.train.steps - 1))
        pixels = np.round(255 * images[:SAMPLES].clip(0, 1)).astype(np.uint8)
        titles = [label_text(target, dataset.class_names) for target in targets[:SAMPLES]]
        return [*map(Picture, map(png, pixels), titles, drawn)]

    def mistakes(self, run: Run) -> list[Picture]:
        dataset = self._dataset(run)
        split, names = dataset.splits[run.result["scored_on"]], dataset.class_names
        return [
            Picture(
                png(split.images(np.array([row]))[0]),
                names[true],
                f"taken for {names[predicted]} ({probability:.0%})",
            )
            for row, true, predicted, probability in worst_mistakes(run, MISTAKES)
        ]

    def _dataset(self, run: Run) -> data.Dataset:
        if (key := repr(run.settings.data)) not in self._loaded:
            dataset = data.load(**run.settings.data)
            self._loaded[key] = dataset, data.fingerprint(dataset)
        dataset, fingerprint = self._loaded[key]
        if fingerprint != run.fingerprint:
            raise UsageError(f"{run.settings.data['source']} has changed since the run.")
        return dataset


def one_a_method(runs: Sequence[Run]) -> list[Run]:
    """For each distinct `augment` section, the first run that has started and not failed."""
    firsts: dict[str, Run] = {}
    for run in runs:
        if run.status in ("complete", "unfinished"):
            firsts.setdefault(run.settings.augment.model_dump_json(), run)
    return [*firsts.values()]


def png(pixels: np.ndarray) -> bytes:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
