"""The data's own images in a report: what was trained on, and what was got wrong."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from randms.train_lib.data.dataset import as_pillow
from randms.train_lib.fitting.preview import preview
from randms.train_lib.reports.confusion import worst_mistakes
from randms.train_lib.reports.grid import label_text
from randms.train_lib.runs.folder import Run

SAMPLES = 8
MISTAKES = DOUBTS = 24
LONGEST_SIDE = 160


class Picture(NamedTuple):
    png: bytes
    title: str
    caption: str


def samples(run: Run) -> list[Picture]:
    """The start of the batch of the first step that is not clean."""
    settings, dataset = run.manifest.settings, run.dataset(unlabelled=True)
    first = round(settings.objective.clean_first * settings.train.steps)
    images, targets, drawn = preview(settings, dataset, min(first, settings.train.steps - 1))
    pixels = np.round(255 * images[:SAMPLES].clip(0, 1)).astype(np.uint8)
    titles = [label_text(target, dataset.class_names) for target in targets[:SAMPLES]]
    return [*map(Picture, map(png, pixels), titles, drawn)]


def mistakes(run: Run) -> list[Picture]:
    split, names = run.dataset().held_out(run.result["scored_on"]), run.manifest.class_names
    return [
        Picture(
            png(split.images(np.array([row]))[0]),
            names[true],
            f"taken for {names[predicted]} ({probability:.0%}): {split.names[row]}",
        )
        for row, true, predicted, probability in worst_mistakes(run, MISTAKES)
    ]


def doubts(run: Run) -> list[Picture]:
    """The images in which `review` found a problem, if it has been run."""
    if not (found := run.derived("review")):
        return []
    _, dataset = run.labelled_now()
    split, names = dataset.labelled(), dataset.class_names
    if not np.array_equal(found.get("names", split.names), split.names) or len(split) != len(
        found["order"]
    ):
        return []  # The images have changed since.
    return [
        Picture(
            png(split.images(np.array([row]))[0]),
            f"{names[split.labels[row]]}: {found['problem'][row]}",
            f"looks like {names[found['predicted'][row]]} ({found['probability'][row]:.0%}): "
            f"{split.names[row]}",
        )
        for row in found["order"][found["problem"][found["order"]] != ""][:DOUBTS]
    ]


def one_a_method(runs: Sequence[Run]) -> list[Run]:
    """For each distinct `augment` section, the first run that has started and not failed."""
    firsts: dict[str, Run] = {}
    for run in runs:
        if run.status in ("complete", "unfinished"):
            firsts.setdefault(run.settings.augment.model_dump_json(), run)
    return [*firsts.values()]


def png(pixels: np.ndarray) -> bytes:
    image = as_pillow(pixels)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
