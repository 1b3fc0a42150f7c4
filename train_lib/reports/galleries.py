"""The data's own images in a report: what was trained on, and what was got wrong."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from randms.train_lib import data
from randms.train_lib.data.dataset import as_pillow
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.preview import preview
from randms.train_lib.inference.heatmaps import drawn
from randms.train_lib.inference.model import load_model
from randms.train_lib.reports.confusion import worst_mistakes
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import Scored

SAMPLES = 8
MISTAKES, DOUBTS = 12, 24
LONGEST_SIDE = 160


class Picture(NamedTuple):
    png: bytes
    title: str
    caption: str


def samples(run: Run) -> list[Picture]:
    """The start of the batch of the first step that is not clean."""
    from randms.train_lib.reports.grid import label_text  # Slow to import.

    settings, dataset = run.manifest.settings, run.dataset(unlabelled=True)
    first = round(settings.objective.clean_first * settings.train.steps)
    images, targets, words = preview(settings, dataset, min(first, settings.train.steps - 1))
    pixels = np.round(255 * images[:SAMPLES].clip(0, 1)).astype(np.uint8)
    titles = [label_text(target, dataset.class_names) for target in targets[:SAMPLES]]
    return [*map(Picture, map(png, pixels), titles, words)]


def mistakes(
    run: Run, scored: Scored, images: Sequence[tuple[data.Picture, str]], *, heatmaps: bool
) -> list[Picture]:
    """`images` has each scored one, with its name."""
    names, preprocessing = run.manifest.class_names, run.manifest.preprocessing
    worst = worst_mistakes(scored, MISTAKES) if images else []
    model = load_model(run.folder) if heatmaps and worst else None

    def shown(image: data.Picture, label: int) -> bytes:
        if model and model.classifier.takes("tap"):
            return drawn(model, image, label, LONGEST_SIDE)
        return png(np.asarray(data.for_display(image, LONGEST_SIDE, preprocessing)))

    try:
        return [
            Picture(
                shown(images[row][0], predicted),
                names[true],
                f"taken for {names[predicted]} ({probability:.0%}): {images[row][1]}",
            )
            for row, true, predicted, probability in worst
        ]
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}.") from None


def doubts(run: Run) -> list[Picture]:
    """The images in which `review` found a problem, if it has been run."""
    if not (found := run.derived("review")):
        return []
    _, dataset = run.labelled_now()
    split, names = dataset.labelled(), dataset.class_names
    now = {"names": split.names, "labels": np.array(names)[split.labels]}
    is_same = all(np.array_equal(found.get(name, x), x) for name, x in now.items())
    if not is_same or len(split) != len(found["order"]) or found["predicted"].max() >= len(names):
        return []  # The images or their labels have changed since.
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
